package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;

/** Compresses a 12-bit image without loss: median prediction, then packets of Rice codes, each with its own parameter and check word. */
final class RiceCodec implements Problem {
    private static final int PACKET = 64, MAX_SHIFT = 12, HEADER_BITS = 4, MAX_WORDS = 30;

    private static final class BitWriter {
        private final IntArray out;
        private int position, pending, check;
        private long buffer;

        BitWriter(IntArray out, int position) {
            this.out = out;
            this.position = position;
        }

        void write(int value, int bits) {
            buffer |= (long) value << pending;
            pending += bits;
            while (pending >= 32) {
                emit();
            }
        }

        void close() {
            if (pending > 0) {
                emit();
            }
            out.set(position, check);
        }

        private void emit() {
            out.set(position++, (int) buffer);
            check = 31 * check + (int) buffer;
            buffer >>>= 32;
            pending -= 32;
        }
    }

    private final int width, height;
    private final ShortArray image, residuals;
    private final IntArray shifts, sizes, offsets, stream;

    RiceCodec(boolean large) {
        width = large ? 8192 : 256;
        height = large ? 5120 : 96;
        int packets = width * height / PACKET;
        image = new ShortArray(width * height);
        residuals = new ShortArray(width * height);
        shifts = new IntArray(packets);
        sizes = new IntArray(packets);
        offsets = new IntArray(packets + 1);
        stream = new IntArray(packets * MAX_WORDS);
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                int noise = Hash.below(1, y * width + x, 256) >> (x / 128 + y / 32) % 7;
                image.set(y * width + x, (short) (1000 + Math.abs((x + 2 * y) % 2048 - 1024) + noise));
            }
        }
    }

    private static void predict(ShortArray image, ShortArray residuals, int width, int height) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int at = y * width + x;
                int left = x > 0 ? image.get(at - 1) : 0;
                int above = y > 0 ? image.get(at - width) : 0;
                int corner = x > 0 && y > 0 ? image.get(at - width - 1) : 0;
                int guess = Math.max(Math.min(left, above), Math.min(Math.max(left, above), left + above - corner));
                int error = image.get(at) - guess;
                residuals.set(at, (short) (error >= 0 ? 2 * error : -2 * error - 1));
            }
        }
    }

    private static void layOut(ShortArray residuals, IntArray shifts, IntArray sizes, IntArray offsets) {
        for (@Parallel int packet = 0; packet < sizes.getSize(); packet++) {
            int fewest = Integer.MAX_VALUE, best = 0;
            for (int shift = 0; shift <= MAX_SHIFT; shift++) {
                int bits = HEADER_BITS;
                for (int i = 0; i < PACKET; i++) {
                    bits += (residuals.get(packet * PACKET + i) >> shift) + 1 + shift;
                }
                if (bits < fewest) {
                    fewest = bits;
                    best = shift;
                }
            }
            shifts.set(packet, best);
            sizes.set(packet, Math.ceilDiv(fewest, 32) + 1);
        }
        offsets.set(0, 0);
        for (int packet = 0; packet < sizes.getSize(); packet++) {
            offsets.set(packet + 1, offsets.get(packet) + sizes.get(packet));
        }
    }

    private static void pack(ShortArray residuals, IntArray shifts, IntArray offsets, IntArray stream) {
        for (@Parallel int packet = 0; packet < shifts.getSize(); packet++) {
            int shift = shifts.get(packet);
            var writer = new BitWriter(stream, offsets.get(packet));
            writer.write(shift, HEADER_BITS);
            for (int i = 0; i < PACKET; i++) {
                int value = residuals.get(packet * PACKET + i);
                // The quotient as zeros, then a one and the remainder.
                writer.write(0, value >> shift);
                writer.write((value & ((1 << shift) - 1)) << 1 | 1, shift + 1);
            }
            writer.close();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, image)
                .task("predict", RiceCodec::predict, image, residuals, width, height)
                .task("layOut", RiceCodec::layOut, residuals, shifts, sizes, offsets)
                .task("pack", RiceCodec::pack, residuals, shifts, offsets, stream)
                .transferToHost(DataTransferMode.UNDER_DEMAND, stream, offsets);
    }

    @Override
    public void onJvm() {
        predict(image, residuals, width, height);
        layOut(residuals, shifts, sizes, offsets);
        pack(residuals, shifts, offsets, stream);
    }

    @Override
    public Object[] results() {
        return new Object[] {stream, offsets};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
