package programs.science;

import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The same solver with the dot product that the codebase already has: a local sum. */
final class CgPlain extends Cg {
    CgPlain(boolean large) {
        super(large);
    }

    @Override
    double dot(double[] u, double[] v) {
        double sum = 0;
        for (@Parallel int i = 0; i < u.length; i++) sum += u[i] * v[i];
        return sum;
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
