package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Trains gradient-boosted trees on binned features, level by level, with Huber's loss and quantised gradients. */
final class BoostedTrees implements Problem {
    private static final int FEATURES = 16, BINS = 32, TREES = 10, DEPTH = 4;
    private static final int LEAVES = 1 << DEPTH, FORKS = LEAVES - 1;
    private static final int SCALE = 1024;
    private static final double RATE = 0.5;

    private record Totals(int gradient, int count) {
        Totals plus(Totals other) {
            return new Totals(gradient + other.gradient, count + other.count);
        }

        Totals minus(Totals other) {
            return new Totals(gradient - other.gradient, count - other.count);
        }

        double score() {
            return (double) gradient * gradient / (count + 1.0);
        }

        float value() {
            return (float) (RATE * gradient / (SCALE * (count + 1.0)));
        }
    }

    private final int rows;
    private final byte[] bins;
    private final float[] target, prediction;
    private final int[] gradient, node;
    private final int[] gradientSums = new int[LEAVES / 2 * FEATURES * BINS];
    private final int[] counts = new int[LEAVES / 2 * FEATURES * BINS];
    private final int[] splitFeature = new int[TREES * FORKS], splitBin = new int[TREES * FORKS];
    private final float[] leafValue = new float[TREES * LEAVES];

    BoostedTrees(boolean large) {
        rows = large ? 1 << 20 : 3000;
        bins = new byte[rows * FEATURES];
        target = new float[rows];
        prediction = new float[rows];
        gradient = new int[rows];
        node = new int[rows];
        for (int i = 0; i < bins.length; i++) {
            bins[i] = (byte) Hash.below(1, i, BINS);
        }
        for (int row = 0; row < rows; row++) {
            int signal = bin(row, 0) * bin(row, 3)
                    - 20 * Math.abs(bin(row, 7) - 12)
                    + (bin(row, 10) > 20 ? 9 * bin(row, 13) : 0);
            target[row] = signal / 256f + (Hash.unit(2, row) - 0.5f);
        }
    }

    private int bin(int row, int feature) {
        return bins[row * FEATURES + feature];
    }

    private static int cell(int node, int feature, int bin) {
        return (node * FEATURES + feature) * BINS + bin;
    }

    private Totals totals(int cell) {
        return new Totals(gradientSums[cell], counts[cell]);
    }

    private void buildHistograms() {
        Arrays.fill(gradientSums, 0);
        Arrays.fill(counts, 0);
        for (@Parallel int row = 0; row < rows; row++) {
            for (int feature = 0; feature < FEATURES; feature++) {
                int cell = cell(node[row], feature, bin(row, feature));
                gradientSums[cell] += gradient[row];
                counts[cell]++;
            }
        }
    }

    private void chooseSplits(int tree, int width) {
        for (@Parallel int n = 0; n < width; n++) {
            Totals all = new Totals(0, 0);
            for (int bin = 0; bin < BINS; bin++) {
                all = all.plus(totals(cell(n, 0, bin)));
            }
            double bestGain = -1;
            int bestFeature = 0, bestBin = 0;
            Totals bestLeft = all;
            for (int feature = 0; feature < FEATURES; feature++) {
                Totals left = new Totals(0, 0);
                for (int bin = 0; bin < BINS; bin++) {
                    left = left.plus(totals(cell(n, feature, bin)));
                    double gain = left.score() + all.minus(left).score();
                    if (gain > bestGain) {
                        bestGain = gain;
                        bestFeature = feature;
                        bestBin = bin;
                        bestLeft = left;
                    }
                }
            }
            splitFeature[tree * FORKS + width - 1 + n] = bestFeature;
            splitBin[tree * FORKS + width - 1 + n] = bestBin;
            if (2 * width == LEAVES) {
                leafValue[tree * LEAVES + 2 * n] = bestLeft.value();
                leafValue[tree * LEAVES + 2 * n + 1] = all.minus(bestLeft).value();
            }
        }
    }

    private void train() {
        Arrays.fill(prediction, 0);
        for (int tree = 0; tree < TREES; tree++) {
            for (@Parallel int row = 0; row < rows; row++) {
                float residual = Math.max(-1f, Math.min(1f, target[row] - prediction[row]));
                gradient[row] = (int) Math.rint(residual * SCALE);
                node[row] = 0;
            }
            for (int level = 0; level < DEPTH; level++) {
                int width = 1 << level;
                buildHistograms();
                chooseSplits(tree, width);
                for (@Parallel int row = 0; row < rows; row++) {
                    int fork = tree * FORKS + width - 1 + node[row];
                    node[row] = 2 * node[row] + (bin(row, splitFeature[fork]) > splitBin[fork] ? 1 : 0);
                }
            }
            for (@Parallel int row = 0; row < rows; row++) {
                prediction[row] += leafValue[tree * LEAVES + node[row]];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, bins, target)
                .task("train", () -> train())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        train();
    }

    @Override
    public Object[] results() {
        return new Object[] {prediction, splitFeature, splitBin, leafValue};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
