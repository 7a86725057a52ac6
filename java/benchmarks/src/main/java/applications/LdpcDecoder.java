package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Decodes frames of a quasi-cyclic LDPC code by layered min-sum, and checks their parity. */
final class LdpcDecoder implements Problem {
    private static final int Z = 128, LAYERS = 12, COLUMNS = 24, DEGREE = 7, BITS = COLUMNS * Z, ROUNDS = 8;

    private final int frames;
    private final int[][] column = new int[LAYERS][DEGREE], shift = new int[LAYERS][DEGREE];
    private final float[] received;
    private final short[] belief;
    private final byte[] message;
    private final int[] confidence, failedChecks;

    LdpcDecoder(boolean large) {
        frames = large ? 3072 : 6;
        for (int layer = 0; layer < LAYERS; layer++) {
            for (int e = 0; e < DEGREE; e++) {
                column[layer][e] = (2 * layer + 5 * e) % COLUMNS;
                shift[layer][e] = Hash.below(1, layer * DEGREE + e, Z);
            }
        }
        // The all-zero word, sent as +1 through a noisy channel.
        received = new float[frames * BITS];
        for (int i = 0; i < received.length; i++) received[i] = 1 + 2 * (Hash.unit(2, i) - Hash.unit(3, i));
        belief = new short[frames * BITS];
        message = new byte[frames * LAYERS * DEGREE * Z];
        confidence = new int[frames];
        failedChecks = new int[frames];
    }

    private int bit(int frame, int layer, int edge, int z) {
        return frame * BITS + column[layer][edge] * Z + (z + shift[layer][edge]) % Z;
    }

    private void updateCheck(int frame, int layer, int z) {
        int first = (frame * LAYERS + layer) * DEGREE * Z + z;
        int[] incoming = new int[DEGREE];
        int least = 127, second = 127;
        boolean negative = false;
        for (int e = 0; e < DEGREE; e++) {
            incoming[e] = belief[bit(frame, layer, e, z)] - message[first + e * Z];
            int size = Math.abs(incoming[e]);
            second = Math.min(second, Math.max(least, size));
            least = Math.min(least, size);
            negative ^= incoming[e] < 0;
        }
        for (int e = 0; e < DEGREE; e++) {
            int size = (Math.abs(incoming[e]) == least ? second : least) * 3 / 4;
            int outgoing = negative ^ incoming[e] < 0 ? -size : size;
            message[first + e * Z] = (byte) outgoing;
            belief[bit(frame, layer, e, z)] = (short) (incoming[e] + outgoing);
        }
    }

    private void decode() {
        for (@Parallel int i = 0; i < received.length; i++) belief[i] = (short) Math.rint(8 * received[i]);
        for (@Parallel int i = 0; i < message.length; i++) message[i] = 0;
        for (int round = 0; round < ROUNDS; round++) {
            for (int layer = 0; layer < LAYERS; layer++) {
                for (@Parallel int frame = 0; frame < frames; frame++) {
                    for (@Parallel int z = 0; z < Z; z++) updateCheck(frame, layer, z);
                }
            }
        }
        for (@Parallel int frame = 0; frame < frames; frame++) {
            int total = 0, failed = 0;
            for (int i = 0; i < BITS; i++) total += belief[frame * BITS + i];
            for (int layer = 0; layer < LAYERS; layer++) {
                for (int z = 0; z < Z; z++) {
                    int parity = 0;
                    for (int e = 0; e < DEGREE; e++) parity ^= belief[bit(frame, layer, e, z)] < 0 ? 1 : 0;
                    failed += parity;
                }
            }
            confidence[frame] = total;
            failedChecks[frame] = failed;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, received, column, shift)
                .task("decode", () -> decode())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        decode();
    }

    @Override
    public Object[] results() {
        return new Object[] {confidence, failedChecks};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
