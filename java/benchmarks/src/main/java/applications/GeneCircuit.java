package applications;

import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Gillespie's stochastic simulation of a self-repressing gene in many cells, with the protein's mean and noise. */
final class GeneCircuit implements Problem {
    private static final int NONE = -1;
    private static final int OFF = 0;
    private static final int ON = 1;
    private static final int RNA = 2;
    private static final int PROTEIN = 3;
    private static final int SAMPLES = 20;
    private static final double INTERVAL = 2;

    /** A mass-action reaction of one or two species that makes, uses up or converts one molecule. */
    private record Reaction(double rate, int first, int second, int consumed, int produced) {
        double propensity(int[] molecules) {
            return rate * molecules[first] * (second == NONE ? 1 : molecules[second]);
        }

        void fire(int[] molecules) {
            if (consumed != NONE) {
                molecules[consumed]--;
            }
            if (produced != NONE) {
                molecules[produced]++;
            }
        }
    }

    private final List<Reaction> reactions = List.of(
            new Reaction(0.5, OFF, NONE, OFF, ON),
            new Reaction(0.01, ON, PROTEIN, ON, OFF),
            new Reaction(4, ON, NONE, NONE, RNA),
            new Reaction(2, RNA, NONE, NONE, PROTEIN),
            new Reaction(0.5, RNA, NONE, RNA, NONE),
            new Reaction(0.2, PROTEIN, NONE, PROTEIN, NONE));
    private final int[][] protein;
    private final double[] mean = new double[SAMPLES];
    private final double[] fano = new double[SAMPLES];

    GeneCircuit(boolean large) {
        protein = new int[large ? 50_000 : 64][SAMPLES];
    }

    private void follow(int cell) {
        int[] molecules = {1, 0, 0, 0};
        double time = 0;
        int sample = 0;
        for (long draw = (long) cell << 20; sample < SAMPLES; draw++) {
            double total = 0;
            for (Reaction reaction : reactions) {
                total += reaction.propensity(molecules);
            }
            time -= Math.log(1.0 - Hash.unit(1, draw)) / total;
            while (sample < SAMPLES && (sample + 1) * INTERVAL <= time) {
                protein[cell][sample++] = molecules[PROTEIN];
            }
            double target = total * Hash.unit(2, draw);
            double running = 0;
            for (Reaction reaction : reactions) {
                running += reaction.propensity(molecules);
                if (target < running) {
                    reaction.fire(molecules);
                    break;
                }
            }
        }
    }

    private void simulate() {
        IntStream.range(0, protein.length).parallel().forEach(this::follow);
    }

    private void summarise() {
        for (@Parallel int s = 0; s < SAMPLES; s++) {
            long sum = 0;
            long squares = 0;
            for (int[] cell : protein) {
                sum += cell[s];
                squares += (long) cell[s] * cell[s];
            }
            mean[s] = (double) sum / protein.length;
            fano[s] = ((double) squares / protein.length - mean[s] * mean[s]) / mean[s];
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("simulate", () -> simulate()).task("summarise", () -> summarise());
    }

    @Override
    public void onJvm() {
        simulate();
        summarise();
    }

    @Override
    public Object[] results() {
        return new Object[] {protein, mean, fano};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
