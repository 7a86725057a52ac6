package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Orders the jobs of a flow shop with a genetic algorithm, so that the last one leaves the last machine early. */
final class FlowShop implements Problem {
    private static final int JOBS = 50, MACHINES = 10, ELITE = 16;
    private final int size, generations;
    private final int[][] minutes = new int[JOBS][MACHINES];
    private int[][] population, offspring;
    private final int[] makespans, ranking, progress;
    private final int[] bestOrder = new int[JOBS];

    FlowShop(boolean large) {
        size = large ? 32768 : 200;
        generations = large ? 24 : 6;
        for (int job = 0; job < JOBS; job++) {
            for (int machine = 0; machine < MACHINES; machine++) {
                minutes[job][machine] = 1 + Hash.below(1, job * MACHINES + machine, 99);
            }
        }
        population = new int[size][JOBS];
        offspring = new int[size][JOBS];
        makespans = new int[size];
        ranking = new int[size];
        progress = new int[generations];
    }

    private static void swap(int[] order, int i, int j) {
        int job = order[i];
        order[i] = order[j];
        order[j] = job;
    }

    private static void shuffle(int[] order, int member) {
        Arrays.setAll(order, job -> job);
        for (int i = JOBS - 1; i > 0; i--) {
            swap(order, i, Hash.below(2, member * JOBS + i, i + 1));
        }
    }

    private int makespan(int[] order) {
        int[] free = new int[MACHINES];
        for (int job : order) {
            int ready = 0;
            for (int machine = 0; machine < MACHINES; machine++) {
                ready = Math.max(ready, free[machine]) + minutes[job][machine];
                free[machine] = ready;
            }
        }
        return free[MACHINES - 1];
    }

    private void rank() {
        Arrays.parallelSetAll(makespans, member -> makespan(population[member]));
        Sort.indices(makespans, ranking);
    }

    /** The better of two members from the better half. */
    private int[] select(int seed, int draw) {
        return population[ranking[Math.min(Hash.below(seed, draw, size / 2), Hash.below(seed + 1, draw, size / 2))]];
    }

    /** Takes the mother's jobs up to the cut, and the rest in the father's order. */
    private static void cross(int[] mother, int[] father, int cut, int[] child) {
        boolean[] taken = new boolean[JOBS];
        int length = 0;
        while (length < cut) {
            taken[mother[length]] = true;
            child[length] = mother[length];
            length++;
        }
        for (int job : father) {
            if (!taken[job]) {
                child[length++] = job;
            }
        }
    }

    private void breed(int generation) {
        IntStream.range(0, size).parallel().forEach(member -> {
            int[] child = offspring[member];
            if (member < ELITE) {
                System.arraycopy(population[ranking[member]], 0, child, 0, JOBS);
                return;
            }
            int draw = generation * size + member;
            cross(select(3, draw), select(5, draw), Hash.below(7, draw, JOBS), child);
            if (Hash.below(8, draw, 4) == 0) {
                swap(child, Hash.below(9, draw, JOBS), Hash.below(10, draw, JOBS));
            }
        });
        int[][] parents = population;
        population = offspring;
        offspring = parents;
    }

    private void evolve() {
        IntStream.range(0, size).parallel().forEach(member -> shuffle(population[member], member));
        rank();
        for (int generation = 0; generation < generations; generation++) {
            breed(generation);
            rank();
            progress[generation] = makespans[ranking[0]];
        }
        System.arraycopy(population[ranking[0]], 0, bestOrder, 0, JOBS);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) minutes)
                .task("evolve", this::evolve)
                .transferToHost(DataTransferMode.UNDER_DEMAND, makespans, bestOrder, progress);
    }

    @Override
    public void onJvm() {
        evolve();
    }

    @Override
    public Object[] results() {
        return new Object[] {makespans, bestOrder, progress};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
