package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** All-pairs gravitational force per unit mass. A body is x, y, z, mass; a force is x, y, z. */
public final class NBody extends Workload {
    private static final float SOFTENING = 0.01f;

    private final int n;
    private final FloatArray bodies, forces;

    NBody(Size size) {
        n = size.pick(4096, 10_007, 65536);
        bodies = input(new FloatArray(4 * n));
        forces = output(new FloatArray(3 * n));
    }

    public static void forces(FloatArray bodies, FloatArray forces, int n) {
        for (@Parallel int i = 0; i < n; i++) {
            float x = bodies.get(4 * i), y = bodies.get(4 * i + 1), z = bodies.get(4 * i + 2);
            float fx = 0, fy = 0, fz = 0;
            for (int j = 0; j < n; j++) {
                float dx = bodies.get(4 * j) - x, dy = bodies.get(4 * j + 1) - y, dz = bodies.get(4 * j + 2) - z;
                float inverse = 1 / TornadoMath.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
                float pull = bodies.get(4 * j + 3) * inverse * inverse * inverse;
                fx += pull * dx;
                fy += pull * dy;
                fz += pull * dz;
            }
            forces.set(3 * i, fx);
            forces.set(3 * i + 1, fy);
            forces.set(3 * i + 2, fz);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(bodies, -1, 1);
        for (int i = 0; i < n; i++) {
            bodies.set(4 * i + 3, (1 + 0.5f * bodies.get(4 * i + 3)) / n);
        }
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("forces", NBody::forces, bodies, forces, n);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] bodies = heap.in(this.bodies), forces = heap.out(this.forces);
        return () -> IntStream.range(0, n).parallel().forEach(i -> {
            float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
            float fx = 0, fy = 0, fz = 0;
            for (int j = 0; j < n; j++) {
                float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
                float inverse = 1 / (float) Math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
                float pull = bodies[4 * j + 3] * inverse * inverse * inverse;
                fx += pull * dx;
                fy += pull * dy;
                fz += pull * dz;
            }
            forces[3 * i] = fx;
            forces[3 * i + 1] = fy;
            forces[3 * i + 2] = fz;
        });
    }

    @Override
    protected void check(Check check) {
        check.matrix(forces::get, n, 3, Tolerance.absolute(1e-4), (i, axis) -> {
            double force = 0;
            for (int j = 0; j < n; j++) {
                double dx = offset(i, j, 0), dy = offset(i, j, 1), dz = offset(i, j, 2);
                double squared = dx * dx + dy * dy + dz * dz + SOFTENING;
                force += bodies.get(4 * j + 3) * offset(i, j, axis) / (squared * Math.sqrt(squared));
            }
            return force;
        });
    }

    private double offset(int from, int to, int axis) {
        return (double) bodies.get(4 * to + axis) - bodies.get(4 * from + axis);
    }
}
