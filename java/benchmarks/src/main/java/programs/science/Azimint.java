package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Azimuthal integration: the mean of float pixel values in each of 1000 rings, summed in double. */
class Azimint implements Program {
    final float[] radius, value;
    final double[] sum, mean;
    final int[] count;

    Azimint(boolean large) {
        int side = large ? 6000 : 150, bins = large ? 1000 : 50;
        radius = new float[side * side];
        for (int i = 0; i < side; i++) {
            double y = i - 0.4 * side;
            for (int j = 0; j < side; j++)
                radius[i * side + j] = (float) Math.sqrt(y * y + (j - 0.55 * side) * (j - 0.55 * side));
        }
        value = Data.floats(1, side * side, 0, 100);
        sum = new double[bins];
        mean = new double[bins];
        count = new int[bins];
    }

    static void integrate(float[] radius, float[] value, @Reduce double[] sum, @Reduce int[] count, double[] mean) {
        int bins = mean.length;
        float largest = 0;
        for (@Parallel int i = 0; i < radius.length; i++) largest = Math.max(largest, radius[i]);
        for (@Parallel int b = 0; b < bins; b++) {
            sum[b] = 0;
            count[b] = 0;
        }
        float scale = bins / largest;
        for (@Parallel int i = 0; i < radius.length; i++) {
            int b = Math.min((int) (radius[i] * scale), bins - 1);
            sum[b] += value[i];
            count[b]++;
        }
        for (@Parallel int b = 0; b < bins; b++) mean[b] = count[b] == 0 ? 0 : sum[b] / count[b];
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("integrate", Azimint::integrate, radius, value, sum, count, mean);
    }

    @Override
    public void onJvm() {
        integrate(radius, value, sum, count, mean);
    }

    @Override
    public Object[] results() {
        return new Object[] {mean, count};
    }

    @Override
    public double error() {
        double[] means = new double[mean.length];
        int[] counts = new int[mean.length];
        integrate(radius, value, new double[mean.length], counts, means);
        return Results.difference(new Object[] {means, counts}, results());
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
