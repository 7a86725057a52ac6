package programs.science;

import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The same chain in the textbook i-j-k order, with a local sum. */
final class Mm2Dot extends Mm2 {
    Mm2Dot(boolean large) {
        super(large);
    }

    @Override
    void gemm(double alpha, double[][] x, double[][] y, double beta, double[][] w, double[][] z) {
        for (@Parallel int i = 0; i < x.length; i++) {
            for (@Parallel int j = 0; j < y[0].length; j++) {
                double sum = 0;
                for (int k = 0; k < y.length; k++) sum += x[i][k] * y[k][j];
                z[i][j] = alpha * sum + (w == null ? 0 : beta * w[i][j]);
            }
        }
    }
}
