package spellings;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The mean of five by five grey pixels, where the border's pixels stand for those beyond it. */
final class Blur {
    private final int width, height;
    private final byte[] pixels;

    Blur(boolean large) {
        width = large ? 8000 : 53;
        height = large ? 6000 : 31;
        pixels = new byte[width * height];
        new SplittableRandom(1).nextBytes(pixels);
    }

    Spelling flat() {
        byte[] out = new byte[pixels.length];
        Task task = () -> {
            for (@Parallel int y = 0; y < height; y++) {
                for (@Parallel int x = 0; x < width; x++) {
                    int sum = 0;
                    for (int dy = -2; dy <= 2; dy++) {
                        for (int dx = -2; dx <= 2; dx++) {
                            int row = Math.min(Math.max(y + dy, 0), height - 1);
                            sum += pixels[row * width + Math.min(Math.max(x + dx, 0), width - 1)] & 0xff;
                        }
                    }
                    out[y * width + x] = (byte) (sum / 25);
                }
            }
        };
        return new Spelling(task, out);
    }

    Spelling rows() {
        byte[][] image = new byte[height][], out = new byte[height][width];
        Arrays.setAll(image, y -> Arrays.copyOfRange(pixels, y * width, (y + 1) * width));
        Task task = () -> {
            for (int x = 0; x < width; x++) {
                for (int y = 0; y < height; y++) {
                    int sum = 0;
                    for (int v = y - 2; v <= y + 2; v++) {
                        for (int u = x - 2; u <= x + 2; u++) sum += grey(image, u, v);
                    }
                    out[y][x] = (byte) (sum / 25);
                }
            }
        };
        return new Spelling(task, out);
    }

    private static int grey(byte[][] image, int x, int y) {
        byte[] row = image[y < 0 ? 0 : y >= image.length ? image.length - 1 : y];
        return Byte.toUnsignedInt(row[x < 0 ? 0 : x >= row.length ? row.length - 1 : x]);
    }

    Spelling buffer() {
        ByteBuffer image = ByteBuffer.allocateDirect(pixels.length).put(0, pixels);
        byte[] out = new byte[pixels.length];
        Task task = () -> IntStream.range(0, width * height).parallel().forEach(i -> {
            int sum = IntStream.range(0, 25)
                    .map(tap -> grey(image, i % width + tap % 5 - 2, i / width + tap / 5 - 2))
                    .sum();
            out[i] = (byte) (sum / 25);
        });
        return new Spelling(task, out);
    }

    private int grey(ByteBuffer image, int x, int y) {
        return image.get(Math.clamp(y, 0, height - 1) * width + Math.clamp(x, 0, width - 1)) & 0xff;
    }
}
