package applications;

import dev.updraft.algorithms.LinearAlgebra;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Factors a sparse matrix of ratings by alternating least squares, and measures the error of the fit. */
final class Recommender implements Problem {
    private static final int RANK = 16;
    private static final float RIDGE = 0.05f;

    /** The ratings grouped by user or by item, with that side's factors and normal equations. */
    private static final class Side {
        final int count;
        final int[] offsets;
        final int[] partners;
        final float[] stars;
        final float[] factors;
        final float[] normal;

        Side(int count, int[] own, int[] other, float[] ratings) {
            this.count = count;
            offsets = new int[count + 1];
            for (int row : own) {
                offsets[row + 1]++;
            }
            for (int row = 0; row < count; row++) {
                offsets[row + 1] += offsets[row];
            }
            partners = new int[own.length];
            stars = new float[own.length];
            int[] free = offsets.clone();
            for (int r = 0; r < own.length; r++) {
                int slot = free[own[r]]++;
                partners[slot] = other[r];
                stars[slot] = ratings[r];
            }
            factors = new float[count * RANK];
            normal = new float[count * RANK * RANK];
        }

        void fit(float[] known) {
            for (@Parallel int row = 0; row < count; row++) {
                int from = offsets[row];
                int to = offsets[row + 1];
                for (@Parallel int i = 0; i < RANK; i++) {
                    for (@Parallel int j = 0; j < RANK; j++) {
                        float sum = i == j ? RIDGE * (float) (to - from + 1) : 0f;
                        for (int r = from; r < to; r++) {
                            sum += known[partners[r] * RANK + i] * known[partners[r] * RANK + j];
                        }
                        normal[(row * RANK + i) * RANK + j] = sum;
                    }
                    float right = 0;
                    for (int r = from; r < to; r++) {
                        right += stars[r] * known[partners[r] * RANK + i];
                    }
                    factors[row * RANK + i] = right;
                }
            }
            LinearAlgebra.cholesky(normal, RANK);
            LinearAlgebra.solveCholesky(normal, factors, RANK);
        }
    }

    private final int sweeps;
    private final Side users;
    private final Side items;
    private final double[] error = new double[1];

    Recommender(boolean large) {
        int userCount = large ? 24_000 : 120;
        int itemCount = large ? 4000 : 40;
        int ratings = large ? 800_000 : 1500;
        sweeps = large ? 3 : 2;
        int[] user = new int[ratings];
        int[] item = new int[ratings];
        float[] stars = new float[ratings];
        for (int r = 0; r < ratings; r++) {
            user[r] = Hash.below(1, r, userCount);
            item[r] = Math.min(Hash.below(2, r, itemCount), Hash.below(3, r, itemCount));
            stars[r] = (float) (1 + (user[r] + item[r]) % 4 + Hash.below(4, r, 2));
        }
        users = new Side(userCount, user, item, stars);
        items = new Side(itemCount, item, user, stars);
    }

    private void train() {
        for (@Parallel int i = 0; i < items.factors.length; i++) {
            items.factors[i] = Hash.unit(5, i);
        }
        for (int sweep = 0; sweep < sweeps; sweep++) {
            users.fit(items.factors);
            items.fit(users.factors);
        }
    }

    private float predict(int user, int item) {
        float sum = 0;
        for (int k = 0; k < RANK; k++) {
            sum += users.factors[user * RANK + k] * items.factors[item * RANK + k];
        }
        return sum;
    }

    private void evaluate() {
        @Reduce double squares = 0;
        for (@Parallel int user = 0; user < users.count; user++) {
            for (int r = users.offsets[user]; r < users.offsets[user + 1]; r++) {
                double miss = users.stars[r] - predict(user, users.partners[r]);
                squares += miss * miss;
            }
        }
        error[0] = Math.sqrt(squares / users.stars.length);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("train", () -> train()).task("evaluate", () -> evaluate());
    }

    @Override
    public void onJvm() {
        train();
        evaluate();
    }

    @Override
    public Object[] results() {
        return new Object[] {users.factors, items.factors, error};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
