package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Par spreads of CDO tranches in a one-factor logit model, by Andersen, Sidenius and Basu's recursion. */
final class CreditTranches implements Problem {
    private static final int NAMES = 100, DATES = 20;
    private static final double[] POINTS = {0, 0.03, 0.07, 0.1, 0.15, 0.3};
    private static final int TRANCHES = POINTS.length - 1;

    private record Obligor(double hazard, double loading) {
        double defaultProbability(double years, double economy) {
            double odds = hazard * years * Math.exp(-loading * economy);
            return odds / (1 + odds);
        }
    }

    private final int states;
    private final Obligor[][] pools;
    private final double[] conditionalLoss;
    private final double[][] spread;

    CreditTranches(boolean large) {
        states = large ? 64 : 4;
        pools = new Obligor[large ? 384 : 2][NAMES];
        for (int p = 0; p < pools.length; p++) {
            for (int n = 0; n < NAMES; n++) {
                int id = p * NAMES + n;
                pools[p][n] = new Obligor(0.002 + 0.03 * Hash.unit(1, id), 0.5 + Hash.unit(2, id));
            }
        }
        conditionalLoss = new double[pools.length * DATES * states * TRANCHES];
        spread = new double[pools.length][TRANCHES];
    }

    private double economy(int state) {
        return 8 * (state + 0.5) / states - 4;
    }

    private static double[] defaultCounts(Obligor[] pool, double years, double economy) {
        double[] chance = new double[NAMES + 1];
        chance[0] = 1;
        for (int n = 0; n < NAMES; n++) {
            double q = pool[n].defaultProbability(years, economy);
            for (int k = n + 1; k > 0; k--) chance[k] = chance[k] * (1 - q) + chance[k - 1] * q;
            chance[0] *= 1 - q;
        }
        return chance;
    }

    private void condition() {
        for (@Parallel int p = 0; p < pools.length; p++) {
            for (@Parallel int d = 0; d < DATES; d++) {
                for (@Parallel int s = 0; s < states; s++) {
                    double[] chance = defaultCounts(pools[p], 0.25 * (d + 1), economy(s));
                    for (int t = 0; t < TRANCHES; t++) {
                        double width = POINTS[t + 1] - POINTS[t], loss = 0;
                        for (int k = 0; k <= NAMES; k++) {
                            loss += chance[k] * Math.clamp(0.6 * k / NAMES - POINTS[t], 0, width);
                        }
                        conditionalLoss[((p * DATES + d) * states + s) * TRANCHES + t] = loss / width;
                    }
                }
            }
        }
    }

    private double expectedLoss(int pool, int date, int tranche) {
        double sum = 0, weights = 0;
        for (int s = 0; s < states; s++) {
            double weight = Math.exp(-0.5 * economy(s) * economy(s));
            sum += weight * conditionalLoss[((pool * DATES + date) * states + s) * TRANCHES + tranche];
            weights += weight;
        }
        return sum / weights;
    }

    private void price() {
        for (@Parallel int p = 0; p < pools.length; p++) {
            for (@Parallel int t = 0; t < TRANCHES; t++) {
                double protection = 0, annuity = 0, before = 0;
                for (int d = 0; d < DATES; d++) {
                    double loss = expectedLoss(p, d, t), discount = Math.exp(-0.01 * (d + 1));
                    protection += discount * (loss - before);
                    annuity += 0.25 * discount * (1 - loss);
                    before = loss;
                }
                spread[p][t] = protection / annuity;
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("condition", () -> condition()).task("price", () -> price());
    }

    @Override
    public void onJvm() {
        condition();
        price();
    }

    @Override
    public Object[] results() {
        return new Object[] {spread};
    }

    @Override
    public double tolerance() {
        return 1e-10;
    }
}
