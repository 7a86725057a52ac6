package spellings;

import java.nio.IntBuffer;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The squares of the readings that pass a limit, in their order. */
final class Select {
    private final int limit = 700;
    private final int[] readings, kept;

    Select(boolean large) {
        readings = Inputs.ints(1, large ? 50_000_000 : 5003, 1000);
        kept = new int[readings.length];
    }

    Spelling cursor() {
        Task task = () -> {
            int count = 0;
            for (int i = 0; i < readings.length; i++) {
                if (readings[i] > limit) kept[count++] = readings[i] * readings[i];
            }
        };
        return new Spelling(task, kept);
    }

    Spelling stream() {
        Task task = () -> {
            int[] squares = Arrays.stream(readings)
                    .filter(r -> r > limit)
                    .map(r -> r * r)
                    .toArray();
            System.arraycopy(squares, 0, kept, 0, squares.length);
        };
        return new Spelling(task, kept);
    }

    Spelling buffer() {
        Task task = () -> {
            IntBuffer out = IntBuffer.wrap(kept);
            for (int reading : readings) {
                if (reading <= limit) continue;
                out.put(reading * reading);
            }
        };
        return new Spelling(task, kept);
    }
}
