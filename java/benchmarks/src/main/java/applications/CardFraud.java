package applications;

import dev.updraft.algorithms.Sort;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Scores card payments against each card's recent history and each merchant's disputes, and picks the alerts. */
final class CardFraud implements Problem {
    private static final int HISTORY = 16, HOUR = 3600, ALERTS = 100;

    /** Payments in order of time. */
    private record Payments(IntArray card, IntArray merchant, IntArray second, FloatArray amount, ByteArray disputed) {}

    private record Merchants(FloatArray x, FloatArray y, IntArray sales, IntArray disputes) {}

    private final Payments payments;
    private final Merchants merchants;
    private final IntArray order, alerts = new IntArray(ALERTS);
    private final FloatArray scores, worst = new FloatArray(ALERTS);

    CardFraud(boolean large) {
        int n = large ? 3_000_000 : 10_000, shops = n / 100;
        payments = new Payments(new IntArray(n), new IntArray(n), new IntArray(n), new FloatArray(n), new ByteArray(n));
        for (int i = 0; i < n; i++) {
            payments.card().set(i, Hash.below(1, i, n / 40));
            payments.merchant().set(i, Hash.below(2, i, 1 + Hash.below(3, i, shops)));
            payments.second().set(i, (int) (14L * 24 * HOUR * i / n));
            payments.amount().set(i, 5 / (0.01f + Hash.unit(4, i)));
            payments.disputed().set(i, (byte) (Hash.below(5, i, 100) == 0 ? 1 : 0));
        }
        merchants =
                new Merchants(new FloatArray(shops), new FloatArray(shops), new IntArray(shops), new IntArray(shops));
        for (int m = 0; m < shops; m++) {
            merchants.x().set(m, 500 * Hash.unit(6, m));
            merchants.y().set(m, 500 * Hash.unit(7, m));
        }
        order = new IntArray(n);
        scores = new FloatArray(n);
    }

    private static void tally(Payments payments, Merchants merchants) {
        for (@Parallel int m = 0; m < merchants.sales().getSize(); m++) {
            merchants.sales().set(m, 0);
            merchants.disputes().set(m, 0);
        }
        for (@Parallel int i = 0; i < payments.card().getSize(); i++) {
            int m = payments.merchant().get(i);
            merchants.sales().set(m, merchants.sales().get(m) + 1);
            if (payments.disputed().get(i) != 0)
                merchants.disputes().set(m, merchants.disputes().get(m) + 1);
        }
    }

    private static float kilometresPerHour(Payments payments, Merchants merchants, int from, int to) {
        int a = payments.merchant().get(from), b = payments.merchant().get(to);
        float dx = merchants.x().get(a) - merchants.x().get(b),
                dy = merchants.y().get(a) - merchants.y().get(b);
        return TornadoMath.sqrt(dx * dx + dy * dy)
                * HOUR
                / (60 + payments.second().get(to) - payments.second().get(from));
    }

    private static void score(Payments payments, Merchants merchants, IntArray order, FloatArray scores) {
        Sort.indices(payments.card(), order);
        for (@Parallel int place = 0; place < order.getSize(); place++) {
            int i = order.get(place), shop = payments.merchant().get(i), seen = 0, burst = 0;
            float sum = 0, squares = 0;
            boolean known = false;
            while (seen < HISTORY && seen < place) {
                int earlier = order.get(place - 1 - seen);
                if (payments.card().get(earlier) != payments.card().get(i)) break;
                float amount = payments.amount().get(earlier);
                sum += amount;
                squares += amount * amount;
                if (payments.second().get(i) - payments.second().get(earlier) < HOUR) burst++;
                known |= payments.merchant().get(earlier) == shop;
                seen++;
            }
            float logit = -4 + 0.6f * burst + (known ? 0 : 0.5f);
            logit += 30
                    * (merchants.disputes().get(shop) + 1f)
                    / (merchants.sales().get(shop) + 100);
            if (seen > 0) {
                float mean = sum / seen, deviation = TornadoMath.sqrt(squares / seen - mean * mean + 100);
                logit += 0.3f * Math.min(8, (payments.amount().get(i) - mean) / deviation);
                logit += Math.min(2, kilometresPerHour(payments, merchants, order.get(place - 1), i) / 800);
            }
            scores.set(i, 1 / (1 + TornadoMath.exp(-logit)));
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, payments, merchants)
                .task("tally", CardFraud::tally, payments, merchants)
                .task("score", CardFraud::score, payments, merchants, order, scores)
                .task("alert", () -> Sort.top(scores, scores.getSize(), ALERTS, worst, alerts))
                .transferToHost(DataTransferMode.UNDER_DEMAND, scores, worst);
    }

    @Override
    public void onJvm() {
        tally(payments, merchants);
        score(payments, merchants, order, scores);
        Sort.top(scores, scores.getSize(), ALERTS, worst, alerts);
    }

    @Override
    public Object[] results() {
        return new Object[] {scores, worst};
    }

    @Override
    public double tolerance() {
        return 1e-5;
    }
}
