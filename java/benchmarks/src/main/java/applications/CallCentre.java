package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Replays random days of impatient callers against each size of team, and finds the smallest that meets the target. */
final class CallCentre implements Problem {
    private static final int FEWEST = 9, TEAMS = 16, PERIODS = 16;
    private static final float TARGET_SECONDS = 20;

    record Call(float gap, float talk, float patience) {}

    record Day(int prompt, int abandoned, float waited) {}

    private final int days, perDay;
    private final float[] demand = new float[PERIODS];
    private final Call[] calls;
    private final Day[] outcomes;
    private final double[] table = new double[TEAMS * 3];
    private final int[] needed = new int[1];

    CallCentre(boolean large) {
        days = large ? 1024 : 8;
        perDay = large ? 2000 : 160;
        calls = new Call[days * perDay];
        outcomes = new Day[TEAMS * days];
        Arrays.fill(calls, new Call(0, 0, 0));
        Arrays.fill(outcomes, new Day(0, 0, 0));
        for (int p = 0; p < PERIODS; p++) demand[p] = 0.75f + Hash.unit(1, p) / 2;
    }

    private static float exponential(int seed, int index, float mean) {
        return -mean * TornadoMath.log(1 - Hash.unit(seed, index));
    }

    /** First come, first served. A caller who would wait too long hangs up, and takes no agent. */
    private Day replay(int day, int agents) {
        float[] freeAt = new float[FEWEST + TEAMS - 1];
        float now = 0, waited = 0;
        int prompt = 0, abandoned = 0;
        for (int c = 0; c < perDay; c++) {
            Call call = calls[day * perDay + c];
            now += call.gap();
            int next = 0;
            for (int a = 1; a < agents; a++) {
                if (freeAt[a] < freeAt[next]) next = a;
            }
            float wait = Math.max(0, freeAt[next] - now);
            if (wait > call.patience()) {
                abandoned++;
                waited += call.patience();
            } else {
                freeAt[next] = now + wait + call.talk();
                waited += wait;
                if (wait <= TARGET_SECONDS) prompt++;
            }
        }
        return new Day(prompt, abandoned, waited);
    }

    private void plan() {
        for (@Parallel int i = 0; i < calls.length; i++) {
            float gap = exponential(2, i, 15 / demand[i % perDay * PERIODS / perDay]);
            calls[i] = new Call(gap, 40 + exponential(3, i, 180), exponential(4, i, 120));
        }
        for (@Parallel int team = 0; team < TEAMS; team++) {
            for (@Parallel int day = 0; day < days; day++) outcomes[team * days + day] = replay(day, FEWEST + team);
        }
        for (@Parallel int team = 0; team < TEAMS; team++) {
            double prompt = 0, abandoned = 0, waited = 0;
            for (int day = 0; day < days; day++) {
                Day outcome = outcomes[team * days + day];
                prompt += outcome.prompt();
                abandoned += outcome.abandoned();
                waited += outcome.waited();
            }
            table[3 * team] = 100 * prompt / calls.length;
            table[3 * team + 1] = 100 * abandoned / calls.length;
            table[3 * team + 2] = waited / calls.length;
        }
        needed[0] = FEWEST
                + IntStream.range(0, TEAMS)
                        .filter(team -> table[3 * team] >= 80)
                        .findFirst()
                        .orElse(TEAMS);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, demand)
                .task("plan", () -> plan())
                .transferToHost(DataTransferMode.UNDER_DEMAND, table, needed);
    }

    @Override
    public void onJvm() {
        plan();
    }

    @Override
    public Object[] results() {
        return new Object[] {table, needed};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
