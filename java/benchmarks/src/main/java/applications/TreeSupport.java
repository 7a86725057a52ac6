package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Felsenstein's likelihood of each site on rival phylogenies, and their support in a bootstrap of the sites (RELL). */
final class TreeSupport implements Problem {
    private static final int TAXA = 24, INNER = TAXA - 1, BRANCHES = 2 * INNER;
    private static final double KAPPA = 2.5;
    private static final double[] RATES = {0.137, 0.477, 1.0, 2.386};

    /** Leaves are the nodes below TAXA. Children come before their parents, and the root is last. */
    record Tree(int[][] children, double[] branchLength) {}

    private final int sites, replicates;
    private final Tree[] trees;
    private final byte[][] alignment;
    private final double[][][][] transition;
    private final double[] siteLog, logLikelihood, draws, resampled;
    private final int[] wins;

    TreeSupport(boolean large) {
        sites = large ? 12000 : 200;
        replicates = large ? 500 : 20;
        trees = IntStream.range(0, large ? 32 : 4)
                .mapToObj(TreeSupport::randomTree)
                .toArray(Tree[]::new);
        alignment = new byte[TAXA][sites];
        for (int taxon = 0; taxon < TAXA; taxon++) {
            for (int s = 0; s < sites; s++) {
                int i = taxon * sites + s;
                alignment[taxon][s] = (byte) (Hash.below(3, i, 5) == 0 ? Hash.below(4, i, 4) : Hash.below(5, s, 4));
            }
        }
        transition = new double[trees.length][RATES.length][BRANCHES][16];
        siteLog = new double[sites * trees.length];
        logLikelihood = new double[trees.length];
        draws = new double[replicates * sites];
        resampled = new double[replicates * trees.length];
        wins = new int[trees.length];
    }

    private static Tree randomTree(int t) {
        List<Integer> roots = new ArrayList<>(IntStream.range(0, TAXA).boxed().toList());
        int[][] children = new int[INNER][2];
        for (int k = 0; k < INNER; k++) {
            for (int c = 0; c < 2; c++)
                children[k][c] = roots.remove(/* index */ Hash.below(1, t * BRANCHES + 2 * k + c, roots.size()));
            roots.add(TAXA + k);
        }
        double[] lengths = new double[BRANCHES];
        Arrays.setAll(lengths, b -> 0.02 + 0.2 * Hash.unit(2, t * BRANCHES + b));
        return new Tree(children, lengths);
    }

    /** Kimura's two-parameter model, with the bases in the order ACGT. */
    private static void kimura(double distance, double[] p) {
        double slow = Math.exp(-4 * distance / (KAPPA + 2)), fast = Math.exp(-2 * distance * (KAPPA + 1) / (KAPPA + 2));
        for (int from = 0; from < 4; from++) {
            for (int to = 0; to < 4; to++) {
                p[4 * from + to] = switch (from ^ to) {
                    case 0 -> 0.25 + 0.25 * slow + 0.5 * fast;
                    case 2 -> 0.25 + 0.25 * slow - 0.5 * fast;
                    default -> 0.25 - 0.25 * slow;
                };
            }
        }
    }

    private double siteLikelihood(int t, int site) {
        double[][] partial = new double[INNER][4];
        double total = 0;
        for (double[][] byBranch : transition[t]) {
            for (int k = 0; k < INNER; k++) {
                Arrays.fill(partial[k], 1);
                for (int child : trees[t].children()[k]) {
                    double[] p = byBranch[child];
                    for (int from = 0; from < 4; from++) {
                        double below = 0;
                        if (child < TAXA) {
                            below = p[4 * from + alignment[child][site]];
                        } else {
                            for (int to = 0; to < 4; to++) below += p[4 * from + to] * partial[child - TAXA][to];
                        }
                        partial[k][from] *= below;
                    }
                }
            }
            for (double atRoot : partial[INNER - 1]) total += 0.25 * atRoot;
        }
        return total / RATES.length;
    }

    private void prune() {
        for (@Parallel int t = 0; t < trees.length; t++) {
            for (@Parallel int r = 0; r < RATES.length; r++) {
                for (@Parallel int b = 0; b < BRANCHES; b++)
                    kimura(RATES[r] * trees[t].branchLength()[b], transition[t][r][b]);
            }
        }
        for (@Parallel int t = 0; t < trees.length; t++) {
            for (@Parallel int s = 0; s < sites; s++) siteLog[s * trees.length + t] = Math.log(siteLikelihood(t, s));
        }
        Arrays.parallelSetAll(
                logLikelihood,
                t -> IntStream.range(0, sites)
                        .parallel()
                        .mapToDouble(s -> siteLog[s * trees.length + t])
                        .sum());
    }

    private void bootstrap() {
        Arrays.fill(draws, 0);
        for (@Parallel int r = 0; r < replicates; r++) {
            for (int s = 0; s < sites; s++) draws[r * sites + Hash.below(6, r * sites + s, sites)]++;
        }
        LinearAlgebra.multiply(draws, siteLog, resampled, replicates, sites, trees.length);
        Arrays.fill(wins, 0);
        for (@Parallel int r = 0; r < replicates; r++) {
            int best = 0;
            for (int t = 1; t < trees.length; t++) {
                if (resampled[r * trees.length + t] > resampled[r * trees.length + best]) best = t;
            }
            wins[best]++;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, trees, alignment)
                .task("prune", () -> prune())
                .task("bootstrap", () -> bootstrap())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        prune();
        bootstrap();
    }

    @Override
    public Object[] results() {
        return new Object[] {resampled, logLikelihood, wins};
    }

    @Override
    public double tolerance() {
        return 1e-10;
    }
}
