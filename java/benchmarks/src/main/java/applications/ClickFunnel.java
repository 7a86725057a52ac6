package applications;

import dev.updraft.algorithms.Scan;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Cuts a day's clicks into visits, and reports dwell time and visits by hour and by depth in a sales funnel. */
final class ClickFunnel implements Problem {
    private static final int TIMEOUT = 1800;
    private static final int STAGES = 4;
    private static final int HOURS = 24;

    private final int[] user;
    private final int[] second;
    private final byte[] page;
    private final long[] keys;
    private final int[] opens;
    private final int[] visit;
    private final int[] firstClick;
    private final long[] dwell = new long[HOURS * (STAGES + 1)];
    private final int[] visits = new int[HOURS * (STAGES + 1)];

    ClickFunnel(boolean large) {
        int clicks = large ? 12_000_000 : 24_000;
        user = new int[clicks];
        second = new int[clicks];
        page = new byte[clicks];
        for (int i = 0; i < clicks; i++) {
            user[i] = Hash.below(1, i, clicks / 100);
            second[i] = Hash.below(2, i, HOURS * 3600);
            page[i] = (byte) Hash.below(3, i, 6);
        }
        keys = new long[clicks];
        opens = new int[clicks];
        visit = new int[clicks];
        firstClick = new int[clicks + 1];
    }

    private record Click(int user, int second, int page) {
        static Click unpack(long key) {
            return new Click((int) (key >> 20), (int) (key >> 3) & 0x1FFFF, (int) key & 7);
        }

        long pack() {
            return ((long) user << 20) | ((long) second << 3) | page;
        }

        boolean continues(Click earlier) {
            return user == earlier.user && second - earlier.second <= TIMEOUT;
        }
    }

    private void split() {
        int clicks = keys.length;
        for (@Parallel int i = 0; i < clicks; i++) {
            keys[i] = new Click(user[i], second[i], page[i]).pack();
        }
        Sort.sort(keys);
        for (@Parallel int i = 0; i < clicks; i++) {
            opens[i] = (i > 0 && Click.unpack(keys[i]).continues(Click.unpack(keys[i - 1]))) ? 0 : 1;
        }
        Scan.inclusive(opens, visit, Integer::sum);
        for (@Parallel int i = 0; i < clicks; i++) {
            if (opens[i] == 1) {
                firstClick[visit[i] - 1] = i;
            }
        }
        firstClick[visit[clicks - 1]] = clicks;
    }

    private void report() {
        Arrays.fill(dwell, 0);
        Arrays.fill(visits, 0);
        int count = visit[visit.length - 1];
        for (@Parallel int v = 0; v < count; v++) {
            int stage = 0;
            for (int i = firstClick[v]; i < firstClick[v + 1] && stage < STAGES; i++) {
                if (Click.unpack(keys[i]).page() == stage) {
                    stage++;
                }
            }
            int began = Click.unpack(keys[firstClick[v]]).second();
            int ended = Click.unpack(keys[firstClick[v + 1] - 1]).second();
            int cell = began / 3600 * (STAGES + 1) + stage;
            dwell[cell] += ended - began;
            visits[cell]++;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("split", () -> split()).task("report", () -> report());
    }

    @Override
    public void onJvm() {
        split();
        report();
    }

    @Override
    public Object[] results() {
        return new Object[] {dwell, visits};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
