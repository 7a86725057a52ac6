package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Poses a mesh on its bones, recomputes its normals, rasterises it for the eye and the sun, and shades it with shadows. */
@SuppressWarnings({"IntLongMath", "NarrowCalculation"}) // Sizes are even, and depths are small.
final class SkinnedMesh implements Problem {
    private static final int BONES = 32, SUB = 16, DEPTHS = 1 << 22, BIAS = 40000;
    private static final long EMPTY = Long.MAX_VALUE;

    record Vec(float x, float y, float z) {
        static Vec at(float[] a, int i) {
            return new Vec(a[3 * i], a[3 * i + 1], a[3 * i + 2]);
        }

        void store(float[] a, int i) {
            a[3 * i] = x;
            a[3 * i + 1] = y;
            a[3 * i + 2] = z;
        }

        Vec plus(Vec o) {
            return new Vec(x + o.x, y + o.y, z + o.z);
        }

        Vec minus(Vec o) {
            return new Vec(x - o.x, y - o.y, z - o.z);
        }

        Vec times(float s) {
            return new Vec(x * s, y * s, z * s);
        }

        float dot(Vec o) {
            return x * o.x + y * o.y + z * o.z;
        }

        Vec cross(Vec o) {
            return new Vec(y * o.z - z * o.y, z * o.x - x * o.z, x * o.y - y * o.x);
        }

        Vec unit() {
            return times(1 / (float) Math.sqrt(dot(this)));
        }
    }

    record Affine(Vec x, Vec y, Vec z, Vec shift) {
        Vec apply(Vec p) {
            return new Vec(x.dot(p), y.dot(p), z.dot(p)).plus(shift);
        }
    }

    /** A place on the screen in sixteenths of a pixel, and its depth. */
    record Point(int x, int y, int depth) {
        int side(Point to, int px, int py) {
            return (to.x - x) * (py - y) - (to.y - y) * (px - x);
        }
    }

    private static final Vec CORNER = new Vec(1, 1, 1);
    private static final Affine EYE =
            new Affine(new Vec(1, 0, 0), new Vec(0, 0.6f, 0.8f), new Vec(0, 0.8f, -0.6f), CORNER);
    private static final Affine SUN =
            new Affine(new Vec(0, 1, 0), new Vec(-0.28f, 0, 0.96f), new Vec(-0.96f, 0, -0.28f), CORNER);

    private final int size;
    private final Affine[] bones = new Affine[BONES];
    private final int[] triangles, bone;
    private final float[] rest, weight, posed, normals, image;
    private final long[] seen, lit;

    SkinnedMesh(boolean large) {
        size = large ? 4096 : 128;
        int around = large ? 2048 : 128, across = around / 2, vertices = around * across, span = around / BONES;
        rest = new float[3 * vertices];
        posed = new float[3 * vertices];
        normals = new float[3 * vertices];
        weight = new float[vertices];
        bone = new int[vertices];
        triangles = new int[6 * vertices];
        image = new float[size * size];
        seen = new long[size * size];
        lit = new long[size * size];
        for (int i = 0; i < vertices; i++) {
            int row = i / across, column = i % across, nextRow = (row + 1) % around, nextColumn = (column + 1) % across;
            double u = 2 * Math.PI * row / around, v = 2 * Math.PI * column / across;
            double tube = 0.2 + 0.02 * Math.sin(12 * u) * Math.sin(6 * v), ring = 0.6 + tube * Math.cos(v);
            new Vec((float) (ring * Math.cos(u)), (float) (ring * Math.sin(u)), (float) (tube * Math.sin(v)))
                    .store(rest, i);
            bone[i] = row / span;
            weight[i] = (float) (row % span) / span;
            int opposite = nextRow * across + nextColumn;
            int[] quad = {i, nextRow * across + column, opposite, i, opposite, row * across + nextColumn};
            System.arraycopy(quad, 0, triangles, 6 * i, 6);
        }
        Arrays.setAll(
                bones,
                b -> new Affine(
                        jitter(4 * b, 1, 0, 0),
                        jitter(4 * b + 1, 0, 1, 0),
                        jitter(4 * b + 2, 0, 0, 1),
                        jitter(4 * b + 3, 0, 0, 0)));
    }

    private static Vec jitter(int i, float x, float y, float z) {
        Vec noise = new Vec(Hash.unit(1, 3 * i) - 0.5f, Hash.unit(1, 3 * i + 1) - 0.5f, Hash.unit(1, 3 * i + 2) - 0.5f);
        return new Vec(x, y, z).plus(noise.times(0.03f));
    }

    private void pose() {
        for (@Parallel int i = 0; i < bone.length; i++) {
            Vec p = Vec.at(rest, i), first = bones[bone[i]].apply(p), second = bones[(bone[i] + 1) % BONES].apply(p);
            first.times(1 - weight[i]).plus(second.times(weight[i])).store(posed, i);
        }
        Arrays.fill(normals, 0);
        addFaceNormals(triangles, posed, normals);
    }

    private static void addFaceNormals(int[] triangles, float[] posed, @Reduce float[] normals) {
        for (@Parallel int t = 0; t < triangles.length / 3; t++) {
            Vec a = Vec.at(posed, triangles[3 * t]);
            Vec n = Vec.at(posed, triangles[3 * t + 1])
                    .minus(a)
                    .cross(Vec.at(posed, triangles[3 * t + 2]).minus(a));
            for (int k = 0; k < 3; k++) {
                int v = triangles[3 * t + k];
                normals[3 * v] += n.x();
                normals[3 * v + 1] += n.y();
                normals[3 * v + 2] += n.z();
            }
        }
    }

    private Point project(Affine view, Vec p) {
        Vec q = view.apply(p);
        return new Point((int) (q.x() * (size * SUB / 2)), (int) (q.y() * (size * SUB / 2)), (int) (q.z() * DEPTHS));
    }

    /** Leaves in each pixel the depth of the nearest triangle, above its number. */
    private void rasterise(Affine view, long[] nearest) {
        Arrays.fill(nearest, EMPTY);
        for (@Parallel int t = 0; t < triangles.length / 3; t++) {
            Point a = project(view, Vec.at(posed, triangles[3 * t]));
            Point b = project(view, Vec.at(posed, triangles[3 * t + 1]));
            Point c = project(view, Vec.at(posed, triangles[3 * t + 2]));
            int area = a.side(b, c.x, c.y);
            if (area <= 0) continue;
            int left = (Math.min(a.x, Math.min(b.x, c.x)) + SUB - 1) / SUB,
                    right = Math.max(a.x, Math.max(b.x, c.x)) / SUB;
            int low = (Math.min(a.y, Math.min(b.y, c.y)) + SUB - 1) / SUB,
                    high = Math.max(a.y, Math.max(b.y, c.y)) / SUB;
            for (int y = Math.max(low, 0); y <= Math.min(high, size - 1); y++) {
                for (int x = Math.max(left, 0); x <= Math.min(right, size - 1); x++) {
                    int wb = c.side(a, x * SUB, y * SUB), wc = a.side(b, x * SUB, y * SUB);
                    if (wb < 0 || wc < 0 || wb + wc > area) continue;
                    long depth = a.depth
                            + (int) (((float) wb * (b.depth - a.depth) + (float) wc * (c.depth - a.depth)) / area);
                    nearest[y * size + x] = Math.min(nearest[y * size + x], depth << 32 | t);
                }
            }
        }
    }

    private float shade(int x, int y, int t) {
        int i = triangles[3 * t], j = triangles[3 * t + 1], k = triangles[3 * t + 2];
        Point a = project(EYE, Vec.at(posed, i)),
                b = project(EYE, Vec.at(posed, j)),
                c = project(EYE, Vec.at(posed, k));
        float area = a.side(b, c.x, c.y),
                wb = c.side(a, x * SUB, y * SUB) / area,
                wc = a.side(b, x * SUB, y * SUB) / area;
        Point fromSun = project(SUN, blend(posed, i, j, k, wb, wc));
        boolean shadowed = lit[fromSun.y / SUB * size + fromSun.x / SUB] >> 32 < fromSun.depth - BIAS;
        return shadowed
                ? 0.1f
                : 0.1f
                        + 0.9f
                                * Math.max(
                                        0,
                                        -blend(normals, i, j, k, wb, wc).unit().dot(SUN.z()));
    }

    private static Vec blend(float[] values, int i, int j, int k, float wb, float wc) {
        return Vec.at(values, i)
                .times(1 - wb - wc)
                .plus(Vec.at(values, j).times(wb))
                .plus(Vec.at(values, k).times(wc));
    }

    private void render() {
        rasterise(SUN, lit);
        rasterise(EYE, seen);
        for (@Parallel int y = 0; y < size; y++) {
            for (@Parallel int x = 0; x < size; x++) {
                long hit = seen[y * size + x];
                image[y * size + x] = hit == EMPTY ? 0 : shade(x, y, (int) hit);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, rest, bone, weight, bones, triangles)
                .task("pose", () -> pose())
                .task("render", () -> render())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        pose();
        render();
    }

    @Override
    public Object[] results() {
        return new Object[] {image};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
