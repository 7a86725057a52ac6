package dev.updraft.spark;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The example in the manual. */
final class Trips {
    private Trips() {}

    static void hypotenuse(FloatArray x, FloatArray y, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, TornadoMath.sqrt(x.get(i) * x.get(i) + y.get(i) * y.get(i)));
        }
    }

    static void sum(DoubleArray values, @Reduce DoubleArray total) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            total.set(0, total.get(0) + values.get(i));
        }
    }

    static double totalDistance(Dataset<Row> trips) {
        Dataset<Row> measured = ColumnKernel.of(Trips::hypotenuse).map(trips, "distance", "dx", "dy");
        double total = ColumnKernel.of(Trips::sum).reduce(measured, 0.0, Double::sum, "distance");
        return total;
    }
}
