package dev.updraft.examples.lattice;

import dev.updraft.examples.lattice.Complex.F64;
import dev.updraft.math.Philox;

/** A gauge field on the host, as a function: the SU(3) matrix on the link from a site along an axis. */
interface Gauge {
    Gauge FREE = (site, axis) -> Matrix.identity(3);

    Matrix link(Site site, Axis axis);

    /** Independent links, which spread further from the identity as {@code disorder} grows. */
    static Gauge random(Philox random, double disorder) {
        return (site, axis) -> {
            Matrix first =
                    nearAxis(0, gaussians(random, site, 2 * axis.index, 3).times(disorder));
            Matrix skewed =
                    nearAxis(1, gaussians(random, site, 2 * axis.index + 1, 3).times(disorder));
            Matrix second = normalised(skewed.minus(first.times(first.adjoint().times(skewed))));
            return new Matrix(3, 3, (row, col) -> switch (row) {
                case 0 -> first.at(col, 0);
                case 1 -> second.at(col, 0);
                default ->
                    first.at((col + 1) % 3, 0)
                            .times(second.at((col + 2) % 3, 0))
                            .plus(first.at((col + 2) % 3, 0)
                                    .times(second.at((col + 1) % 3, 0))
                                    .times(-1))
                            .conjugate();
            });
        };
    }

    /** The {@code draw}th column of complex normal numbers at a site. */
    static Matrix gaussians(Philox random, Site site, int draw, int count) {
        long position = (long) site.x() << 48 | (long) site.y() << 32 | (long) site.z() << 16 | site.t();
        return new Matrix(count, 1, (row, col) -> {
            long stream = 2L * (draw * count + row);
            return new F64(
                    random.withStream(stream).gaussianAt(position),
                    random.withStream(stream + 1).gaussianAt(position));
        });
    }

    private static Matrix nearAxis(int axis, Matrix noise) {
        return normalised(noise.plus(new Matrix(3, 1, (row, col) -> row == axis ? Matrix.ONE : Matrix.ZERO)));
    }

    private static Matrix normalised(Matrix column) {
        return column.times(1 / Math.sqrt(column.normSquared()));
    }
}
