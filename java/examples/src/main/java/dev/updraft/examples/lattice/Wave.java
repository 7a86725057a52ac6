package dev.updraft.examples.lattice;

import dev.updraft.math.Philox;
import java.util.List;

/** A spinor field on the host, as a function: the column of 12 components at each site. */
interface Wave {
    Matrix at(Site site);

    static Wave random(Philox random) {
        return site -> Gauge.gaussians(random, site, 0, Field.SPINOR_COMPONENTS);
    }

    /** One at the origin in one component, and zero elsewhere. */
    static Wave point(int component) {
        return site -> new Matrix(
                Field.SPINOR_COMPONENTS,
                1,
                (row, col) -> row == component && site.equals(new Site(0, 0, 0, 0)) ? Matrix.ONE : Matrix.ZERO);
    }

    /** The distance from {@code expected} over some sites, relative to its norm. */
    default double errorFrom(Wave expected, List<Site> sites) {
        double difference = 0;
        double norm = 0;
        for (Site site : sites) {
            Matrix want = expected.at(site);
            difference += at(site).minus(want).normSquared();
            norm += want.normSquared();
        }
        return Math.sqrt(difference / norm);
    }

    default Matrix innerProduct(Wave other, List<Site> sites) {
        return sites.stream()
                .map(site -> at(site).adjoint().times(other.at(site)))
                .reduce(Matrix::plus)
                .orElseThrow();
    }
}
