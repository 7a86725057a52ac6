package spellings;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The pull of all bodies on each. */
final class Gravity {
    private static final float SOFTENING = 0.01f;

    private final int n;
    private final float[] x, y, z, mass;

    Gravity(boolean large) {
        n = large ? 32768 : 301;
        x = Inputs.floats(1, n);
        y = Inputs.floats(2, n);
        z = Inputs.floats(3, n);
        mass = Inputs.floats(4, n);
    }

    private static float strength(float mass, float squaredDistance) {
        float softened = squaredDistance + SOFTENING;
        return mass / (softened * (float) Math.sqrt(softened));
    }

    Spelling columns() {
        float[] pull = new float[3 * n];
        Task task = () -> {
            for (@Parallel int i = 0; i < n; i++) {
                float ax = 0, ay = 0, az = 0;
                for (int j = 0; j < n; j++) {
                    float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
                    float s = strength(mass[j], dx * dx + dy * dy + dz * dz);
                    ax += dx * s;
                    ay += dy * s;
                    az += dz * s;
                }
                pull[3 * i] = ax;
                pull[3 * i + 1] = ay;
                pull[3 * i + 2] = az;
            }
        };
        return new Spelling(task, pull);
    }

    private record Vec(float x, float y, float z) {
        Vec plus(Vec other, float times) {
            return new Vec(x + other.x * times, y + other.y * times, z + other.z * times);
        }

        Vec minus(Vec other) {
            return new Vec(x - other.x, y - other.y, z - other.z);
        }

        float squared() {
            return x * x + y * y + z * z;
        }
    }

    private record Star(Vec place, float mass) {}

    Spelling records() {
        Star[] stars = new Star[n];
        Arrays.setAll(stars, i -> new Star(new Vec(x[i], y[i], z[i]), mass[i]));
        Vec[] pull = new Vec[n];
        Task task = () -> Arrays.parallelSetAll(pull, i -> {
            Vec sum = new Vec(0, 0, 0);
            for (Star other : stars) {
                Vec way = other.place.minus(stars[i].place);
                sum = sum.plus(way, strength(other.mass, way.squared()));
            }
            return sum;
        });
        return new Spelling(
                task,
                pull,
                () -> Arrays.stream(pull).map(v -> new float[] {v.x, v.y, v.z}).toArray());
    }

    /** A list of objects that add to their own fields. */
    Spelling objects() {
        List<Body> bodies = IntStream.range(0, n)
                .mapToObj(i -> new Body(x[i], y[i], z[i], mass[i]))
                .toList();
        return new Spelling(
                () -> bodies.parallelStream().forEach(body -> body.feel(bodies)),
                bodies,
                () -> bodies.stream().map(b -> new float[] {b.ax, b.ay, b.az}).toArray());
    }

    private static final class Body {
        private final float x, y, z, mass;
        private float ax, ay, az;

        Body(float x, float y, float z, float mass) {
            this.x = x;
            this.y = y;
            this.z = z;
            this.mass = mass;
        }

        void feel(List<Body> bodies) {
            ax = ay = az = 0;
            for (Body other : bodies) {
                float dx = other.x - x, dy = other.y - y, dz = other.z - z;
                float s = strength(other.mass, dx * dx + dy * dy + dz * dz);
                ax += dx * s;
                ay += dy * s;
                az += dz * s;
            }
        }
    }
}
