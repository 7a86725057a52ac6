package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Decodes compressed counters, finds their rates in five-minute windows, and gives quantiles for each service. */
final class MetricRollup implements Problem {
    private static final int SAMPLES = 720, INTERVAL = 15_000, WINDOW = 300_000, WINDOWS = 36, HOSTS = 256;

    /** Reads zigzag varints. */
    private static final class Reader {
        private final byte[] bytes;
        private int position;

        Reader(byte[] bytes, int position) {
            this.bytes = bytes;
            this.position = position;
        }

        int next() {
            int raw = 0;
            for (int shift = 0; ; shift += 7) {
                byte b = bytes[position++];
                raw |= (b & 127) << shift;
                if (b >= 0) return raw >>> 1 ^ -(raw & 1);
            }
        }
    }

    private final int series;
    private final byte[] chunks;
    private final int[] offsets;
    private final float[] rates, percentile, median;

    MetricRollup(boolean large) {
        series = large ? 65_536 : 512;
        offsets = new int[series];
        byte[] buffer = new byte[series * (3 * SAMPLES + 2)];
        int end = 0;
        for (int s = 0; s < series; s++) {
            offsets[s] = end;
            int restart = Hash.below(1, s, 4 * SAMPLES), value = 0, jitter = 0;
            for (int k = 0; k < SAMPLES; k++) {
                int noise = Hash.below(2, s * SAMPLES + k, 32 * 200);
                int change = k == restart ? -value : noise / 32;
                end = write(buffer, end, noise % 32 - jitter);
                end = write(buffer, end, change);
                jitter = noise % 32;
                value += change;
            }
        }
        chunks = Arrays.copyOf(buffer, end);
        rates = new float[WINDOWS * series];
        percentile = new float[rates.length / HOSTS];
        median = new float[percentile.length];
    }

    private static int write(byte[] buffer, int at, int number) {
        int raw = number << 1 ^ number >> 31;
        for (; raw > 127; raw >>>= 7) buffer[at++] = (byte) (raw | 128);
        buffer[at] = (byte) raw;
        return at + 1;
    }

    /** A sample is the change in the gap between timestamps, then the change in the counter. */
    private void findRates(int s) {
        Reader reader = new Reader(chunks, offsets[s]);
        int[] increase = new int[WINDOWS], elapsed = new int[WINDOWS];
        int time = -INTERVAL, gap = INTERVAL, value = 0;
        for (int k = 0; k < SAMPLES; k++) {
            gap += reader.next();
            time += gap;
            int change = reader.next(), window = time / WINDOW;
            value += change;
            if (window >= WINDOWS) break;
            increase[window] += change < 0 ? value : change; // A counter that falls has restarted.
            elapsed[window] += gap;
        }
        for (int w = 0; w < WINDOWS; w++) rates[w * series + s] = 1000f * increase[w] / Math.max(elapsed[w], 1);
    }

    private float quantile(int group, float q) {
        float rank = q * (HOSTS - 1);
        int at = group * HOSTS + (int) rank;
        return rates[at] + (rank - (int) rank) * (rates[at + 1] - rates[at]);
    }

    private void query() {
        for (@Parallel int s = 0; s < series; s++) findRates(s);
        Sort.rows(rates, HOSTS);
        for (@Parallel int group = 0; group < percentile.length; group++) {
            percentile[group] = quantile(group, 0.95f);
            median[group] = quantile(group, 0.5f);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, chunks, offsets)
                .task("query", () -> query())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        query();
    }

    @Override
    public Object[] results() {
        return new Object[] {percentile, median};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
