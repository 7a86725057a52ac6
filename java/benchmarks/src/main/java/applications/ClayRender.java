package applications;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Sphere-traces blended shapes with soft shadows and ambient occlusion, then resolves the samples to pixels. */
@SuppressWarnings("NarrowCalculation") // A row is a whole quotient.
final class ClayRender implements Problem {
    record Vec(float x, float y, float z) {
        Vec along(Vec d, float t) {
            return new Vec(x + d.x * t, y + d.y * t, z + d.z * t);
        }

        Vec minus(Vec o) {
            return new Vec(x - o.x, y - o.y, z - o.z);
        }

        float dot(Vec o) {
            return x * o.x + y * o.y + z * o.z;
        }

        float length() {
            return (float) Math.sqrt(dot(this));
        }

        Vec unit() {
            float scale = 1 / length();
            return new Vec(x * scale, y * scale, z * scale);
        }
    }

    sealed interface Shape {
        float distance(Vec p);
    }

    record Ball(Vec centre, float radius) implements Shape {
        @Override
        public float distance(Vec p) {
            return p.minus(centre).length() - radius;
        }
    }

    record Ring(Vec centre, float radius) implements Shape {
        @Override
        public float distance(Vec p) {
            Vec q = p.minus(centre);
            float out = (float) Math.sqrt(q.x * q.x + q.y * q.y) - radius;
            return (float) Math.sqrt(out * out + q.z * q.z) - 0.15f;
        }
    }

    private static final Vec EYE = new Vec(0, 2, -5), SUN = new Vec(0.48f, 0.8f, -0.36f);
    private static final float FAR = 16, BLEND = 0.25f, STEP = 0.01f;
    private final int width, height;
    private final Shape[] shapes = new Shape[8];
    private final float[] samples, picture;

    ClayRender(boolean large) {
        width = large ? 1280 : 64;
        height = large ? 720 : 36;
        samples = new float[width * height];
        picture = new float[width * height / 4];
        for (int i = 0; i < shapes.length; i++) {
            var centre = new Vec(6 * Hash.unit(1, i) - 3, 0.5f + Hash.unit(2, i), 4 * Hash.unit(3, i) - 1);
            float radius = 0.5f + Hash.unit(4, i) / 4;
            shapes[i] = i % 2 == 0 ? new Ball(centre, radius) : new Ring(centre, radius);
        }
    }

    private float scene(Vec p) {
        float nearest = p.y;
        for (Shape shape : shapes) {
            float d = shape.distance(p), overlap = Math.max(BLEND - Math.abs(d - nearest), 0);
            nearest = Math.min(d, nearest) - overlap * overlap;
        }
        return nearest;
    }

    private float trace(Vec ray) {
        float t = 0;
        for (int step = 0; step < 64 && t < FAR; step++) {
            float d = scene(EYE.along(ray, t));
            if (d < 0.002f) break;
            t += d;
        }
        if (t >= FAR) return 0.7f - 0.5f * ray.y;
        Vec p = EYE.along(ray, t);
        float here = scene(p);
        Vec normal = new Vec(
                        scene(new Vec(p.x + STEP, p.y, p.z)) - here,
                        scene(new Vec(p.x, p.y + STEP, p.z)) - here,
                        scene(new Vec(p.x, p.y, p.z + STEP)) - here)
                .unit();
        float light = 1, reach = 0.05f, occlusion = 0;
        for (int step = 0; step < 24 && reach < 4 && light > 0; step++) {
            float d = scene(p.along(SUN, reach));
            light = Math.min(light, 8 * d / reach);
            reach += Math.max(d, 0.03f);
        }
        for (int k = 1; k <= 4; k++) occlusion += (0.1f * k - scene(p.along(normal, 0.1f * k))) / k;
        return Math.max(light, 0) * Math.max(normal.dot(SUN), 0) + 0.3f * Math.max(1 - 2 * occlusion, 0);
    }

    private void render() {
        IntStream.range(0, samples.length).parallel().forEach(i -> {
            float u = (i % width - width / 2f) / height, v = (height / 2f - i / width) / height;
            samples[i] = trace(new Vec(u, v - 0.25f, 1).unit());
        });
        IntStream.range(0, picture.length).parallel().forEach(i -> {
            int at = 2 * (i / (width / 2)) * width + 2 * (i % (width / 2));
            float mean = (samples[at] + samples[at + 1] + samples[at + width] + samples[at + width + 1]) / 4;
            picture[i] = (float) Math.sqrt(mean / (1 + mean));
        });
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) shapes)
                .task("render", () -> render())
                .transferToHost(DataTransferMode.UNDER_DEMAND, picture);
    }

    @Override
    public void onJvm() {
        render();
    }

    @Override
    public Object[] results() {
        return new Object[] {picture};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
