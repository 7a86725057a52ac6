package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Loads lines of "customer,quantity,dollars.cents" into columns, and totals the revenue. */
final class CsvLoad implements Problem {
    private final byte[] text;
    private final int[] lineStart, customer, quantity, cents;
    private final long[] revenue = new long[1];

    private static final class Cursor {
        private final byte[] text;
        private int at;

        Cursor(byte[] text, int at) {
            this.text = text;
            this.at = at;
        }

        int numberBefore(char separator) {
            int value = 0;
            for (byte c = text[at++]; c != separator; c = text[at++]) {
                if (c < '0' || c > '9') throw new NumberFormatException("not a digit at byte " + (at - 1));
                value = 10 * value + c - '0';
            }
            return value;
        }
    }

    CsvLoad(boolean large) {
        int rows = large ? 8_000_000 : 5000;
        byte[] buffer = new byte[rows * 20];
        int at = 0;
        for (int r = 0; r < rows; r++) {
            at = print(buffer, at, Hash.below(1, r, 2_000_000), 1, ',');
            at = print(buffer, at, Hash.below(2, r, 150), 1, ',');
            at = print(buffer, at, Hash.below(3, r, 2000), 1, '.');
            at = print(buffer, at, Hash.below(4, r, 100), 2, '\n');
        }
        text = Arrays.copyOf(buffer, at);
        lineStart = new int[rows + 1];
        customer = new int[rows];
        quantity = new int[rows];
        cents = new int[rows];
    }

    private static int print(byte[] out, int at, int value, int leastDigits, char separator) {
        int digits = 1;
        for (int rest = value; rest >= 10; rest /= 10) digits++;
        digits = Math.max(digits, leastDigits);
        for (int i = digits - 1; i >= 0; i--, value /= 10) out[at + i] = (byte) ('0' + value % 10);
        out[at + digits] = (byte) separator;
        return at + digits + 1;
    }

    void load() {
        int lines = 0;
        for (int i = 0; i < text.length; i++) {
            if (text[i] == '\n') lineStart[++lines] = i + 1;
        }
        for (@Parallel int row = 0; row < lines; row++) {
            var cursor = new Cursor(text, lineStart[row]);
            customer[row] = cursor.numberBefore(',');
            quantity[row] = cursor.numberBefore(',');
            cents[row] = 100 * cursor.numberBefore('.') + cursor.numberBefore('\n');
        }
        long sum = 0;
        for (int row = 0; row < lines; row++) sum += (long) quantity[row] * cents[row];
        revenue[0] = sum;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("load", () -> load());
    }

    @Override
    public void onJvm() {
        load();
    }

    @Override
    public Object[] results() {
        return new Object[] {cents, customer, quantity, revenue};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
