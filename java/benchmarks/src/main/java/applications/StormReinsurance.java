package applications;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Prices a catalogue of storms on a book of properties, nets simulated years through treaties, and reads off the tail. */
final class StormReinsurance implements Problem {
    private static final double HARMLESS_WIND = 25;
    private static final int[] RETURN_PERIODS = {10, 25, 50, 100, 200, 250, 500, 1000};

    record Storm(double x, double y, double cos, double sin, double peak, double radius) {
        double windAt(double px, double py) {
            double along = (px - x) * cos + (py - y) * sin, across = (px - x) * sin - (py - y) * cos;
            return peak * radius * radius / (radius * radius + across * across + along * along / 16);
        }
    }

    record Property(double x, double y, double value, double deductible, double limit, double halfDamageWind) {
        /** Emanuel's damage function, after the policy's terms. */
        double claim(Storm storm) {
            double wind = storm.windAt(x, y);
            if (wind <= HARMLESS_WIND) return 0;
            double v = (wind - HARMLESS_WIND) / (halfDamageWind - HARMLESS_WIND), cube = v * v * v;
            return layer(value * cube / (1 + cube), deductible, limit);
        }
    }

    sealed interface Treaty {}

    record QuotaShare(double share) implements Treaty {}

    record ExcessOfLoss(double attachment, double limit, int reinstatements) implements Treaty {}

    record StopLoss(double attachment, double limit) implements Treaty {}

    private final List<Treaty> treaties = List.of(
            new ExcessOfLoss(200, 300, 2), new ExcessOfLoss(500, 700, 1), new QuotaShare(0.2), new StopLoss(900, 500));
    private final List<Storm> storms;
    private final List<Property> book;
    private final int[] firstOfYear, occurrences;
    private final double[] stormLoss, retained, tailMean = new double[RETURN_PERIODS.length];

    StormReinsurance(boolean large) {
        storms = IntStream.range(0, large ? 5000 : 100)
                .mapToObj(StormReinsurance::storm)
                .toList();
        book = IntStream.range(0, large ? 60000 : 3000)
                .mapToObj(i -> property(i, large ? 1 : 20))
                .toList();
        int years = large ? 2_000_000 : 5000;
        firstOfYear = new int[years + 1];
        for (int y = 0; y < years; y++)
            firstOfYear[y + 1] = firstOfYear[y] + Hash.below(11, y, 5) + Hash.below(12, y, 8);
        occurrences = IntStream.range(0, firstOfYear[years])
                .map(i -> Hash.below(13, i, storms.size()))
                .toArray();
        stormLoss = new double[storms.size()];
        retained = new double[years];
    }

    private static Storm storm(int i) {
        double heading = Math.PI * Hash.unit(3, i);
        return new Storm(
                1000.0 * Hash.unit(1, i),
                1000.0 * Hash.unit(2, i),
                Math.cos(heading),
                Math.sin(heading),
                35 + 40.0 * Hash.unit(4, i),
                30 + 60.0 * Hash.unit(5, i));
    }

    private static Property property(int i, double scale) {
        double value = scale * (0.1 + Hash.unit(8, i));
        return new Property(
                1000.0 * Hash.unit(6, i),
                1000.0 * Hash.unit(7, i),
                value,
                0.01 * (1 + Hash.below(9, i, 3)) * value,
                0.6 * value,
                60 + 10 * Hash.below(10, i, 4));
    }

    private static double layer(double loss, double attachment, double limit) {
        return Math.min(Math.max(loss - attachment, 0), limit);
    }

    /** Each treaty applies to what the ones before it have left, but excess layers see each storm's gross loss. */
    private double retainedIn(int year) {
        int from = firstOfYear[year], to = firstOfYear[year + 1];
        double net = 0;
        for (int i = from; i < to; i++) net += stormLoss[occurrences[i]];
        for (Treaty treaty : treaties) {
            net -= switch (treaty) {
                case QuotaShare(double share) -> share * net;
                case StopLoss(double attachment, double limit) -> layer(net, attachment, limit);
                case ExcessOfLoss(double attachment, double limit, int reinstatements) -> {
                    double ceded = 0;
                    for (int i = from; i < to; i++) ceded += layer(stormLoss[occurrences[i]], attachment, limit);
                    yield Math.min(ceded, (reinstatements + 1) * limit);
                }
            };
        }
        return net;
    }

    private void assess() {
        IntStream.range(0, storms.size()).parallel().forEach(s -> {
            Storm storm = storms.get(s);
            stormLoss[s] = book.parallelStream()
                    .mapToDouble(property -> property.claim(storm))
                    .sum();
        });
        Arrays.parallelSetAll(retained, this::retainedIn);
        Arrays.parallelSort(retained);
        int years = retained.length;
        for (int k = 0; k < RETURN_PERIODS.length; k++) {
            tailMean[k] = Arrays.stream(retained, years - years / RETURN_PERIODS[k], years)
                    .parallel()
                    .average()
                    .orElse(0);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(
                        DataTransferMode.FIRST_EXECUTION, storms, book, treaties, firstOfYear, occurrences)
                .task("assess", () -> assess())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        assess();
    }

    @Override
    public Object[] results() {
        return new Object[] {tailMean, retained, stormLoss};
    }

    @Override
    public double tolerance() {
        return 1e-10;
    }
}
