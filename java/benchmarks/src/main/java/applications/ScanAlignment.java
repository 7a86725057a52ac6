package applications;

import dev.updraft.algorithms.Scan;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Aligns a lidar scan to a map by iterated closest points, which it finds through a grid of one-metre cells. */
final class ScanAlignment implements Problem {
    private static final int ROUNDS = 10;

    record Point(float x, float y, float z) {
        float distanceSquared(Point other) {
            float dx = x - other.x, dy = y - other.y, dz = z - other.z;
            return dx * dx + dy * dy + dz * dz;
        }
    }

    private final int side;
    private final Point[] map, scan, sorted;
    private final int[] cell, order, start;
    private final float[] gap;
    private final double[] pose = new double[5]; // cosine and sine of the yaw, then the translation

    ScanAlignment(boolean large) {
        side = large ? 512 : 32;
        map = new Point[4 * side * side];
        Arrays.setAll(
                map,
                i -> new Point((Hash.unit(1, i) - 0.5f) * side, (Hash.unit(2, i) - 0.5f) * side, 2 * Hash.unit(3, i)));
        scan = new Point[side * side];
        Arrays.setAll(scan, i -> {
            Point p = map[4 * i];
            float turn = 0.5f / side, noise = 0.1f * (Hash.unit(4, i) - 0.5f);
            return new Point(p.x - turn * p.y + 0.2f, p.y + turn * p.x - 0.15f, p.z + 0.1f + noise);
        });
        sorted = map.clone();
        cell = new int[map.length];
        order = new int[map.length];
        start = new int[side * side + 1];
        gap = new float[scan.length];
    }

    private int slot(float coordinate) {
        return Math.clamp((int) Math.floor(coordinate) + side / 2, 0, side - 1);
    }

    private void index() {
        Arrays.fill(start, 0);
        for (@Parallel int i = 0; i < map.length; i++) cell[i] = slot(map[i].y) * side + slot(map[i].x);
        for (@Parallel int i = 0; i < map.length; i++) start[cell[i] + 1]++;
        Scan.inclusive(start, start, Integer::sum);
        Sort.indices(cell, order);
        for (@Parallel int i = 0; i < map.length; i++) sorted[i] = map[order[i]];
    }

    /** The closest point of the map within a metre, or -1. */
    private int closest(Point p) {
        int cx = slot(p.x), cy = slot(p.y), found = -1;
        float least = 1;
        for (int y = Math.max(cy - 1, 0); y <= Math.min(cy + 1, side - 1); y++) {
            int end = start[y * side + Math.min(cx + 2, side)];
            for (int j = start[y * side + Math.max(cx - 1, 0)]; j < end; j++) {
                float distance = p.distanceSquared(sorted[j]);
                if (distance < least) {
                    least = distance;
                    found = j;
                }
            }
        }
        return found;
    }

    private void improve() {
        @Reduce double n = 0, px = 0, py = 0, qx = 0, qy = 0, rise = 0, dot = 0, cross = 0;
        for (@Parallel int i = 0; i < scan.length; i++) {
            Point p = scan[i];
            Point moved = new Point(
                    (float) (pose[0] * p.x - pose[1] * p.y + pose[2]),
                    (float) (pose[1] * p.x + pose[0] * p.y + pose[3]),
                    (float) (p.z + pose[4]));
            int j = closest(moved);
            gap[i] = j < 0 ? 1 : (float) Math.sqrt(moved.distanceSquared(sorted[j]));
            if (j < 0) continue;
            Point q = sorted[j];
            n += 1;
            px += p.x;
            py += p.y;
            qx += q.x;
            qy += q.y;
            rise += q.z - p.z;
            dot += (double) p.x * q.x + (double) p.y * q.y;
            cross += (double) p.x * q.y - (double) p.y * q.x;
        }
        double yaw = Math.atan2(cross - (px * qy - py * qx) / n, dot - (px * qx + py * qy) / n);
        pose[0] = Math.cos(yaw);
        pose[1] = Math.sin(yaw);
        pose[2] = (qx - pose[0] * px + pose[1] * py) / n;
        pose[3] = (qy - pose[1] * px - pose[0] * py) / n;
        pose[4] = rise / n;
    }

    private void align() {
        index();
        Arrays.fill(pose, 0);
        pose[0] = 1;
        for (int round = 0; round < ROUNDS; round++) improve();
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, map, scan)
                .task("align", () -> align())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        align();
    }

    @Override
    public Object[] results() {
        return new Object[] {gap, pose};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
