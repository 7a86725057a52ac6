package spellings;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The mean of each column of a table. */
final class Means {
    private final int rows, columns;
    private final double[] table, means;

    Means(boolean large) {
        rows = large ? 4000 : 61;
        columns = large ? 10_000 : 47;
        table = Inputs.doubles(1, rows * columns);
        means = new double[columns];
    }

    Spelling byColumns() {
        Task task = () -> {
            for (@Parallel int c = 0; c < columns; c++) {
                double sum = 0;
                for (int r = 0; r < rows; r++) sum += table[r * columns + c];
                means[c] = sum / rows;
            }
        };
        return new Spelling(task, means);
    }

    Spelling byRows() {
        double[][] samples = Inputs.rows(table, columns);
        Task task = () -> {
            Arrays.fill(means, 0);
            for (double[] sample : samples) {
                for (int c = 0; c < sample.length; c++) means[c] += sample[c];
            }
            for (int c = 0; c < means.length; c++) means[c] /= samples.length;
        };
        return new Spelling(task, means);
    }

    Spelling helper() {
        double[][] samples = Inputs.rows(table, columns);
        return new Spelling(() -> Arrays.parallelSetAll(means, c -> mean(samples, c)), means);
    }

    private static double mean(double[][] samples, int column) {
        return Arrays.stream(samples)
                .mapToDouble(sample -> sample[column])
                .average()
                .orElseThrow();
    }
}
