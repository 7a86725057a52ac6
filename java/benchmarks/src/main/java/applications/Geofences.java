package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Assigns GPS fixes to the first polygonal zone that contains them, and counts each zone's visits. */
final class Geofences implements Problem {
    private record Point(float x, float y) {}

    private record Box(float left, float bottom, float right, float top) {
        Box including(Point p) {
            return new Box(Math.min(left, p.x), Math.min(bottom, p.y), Math.max(right, p.x), Math.max(top, p.y));
        }

        boolean contains(Point p) {
            return p.x >= left && p.x <= right && p.y >= bottom && p.y <= top;
        }
    }

    private final Point[] fixes;
    private final Point[][] zones;
    private final Box[] boxes;
    private final int[] zoneOf, visits;

    Geofences(boolean large) {
        fixes = new Point[large ? 4_000_000 : 4000];
        Arrays.setAll(fixes, i -> new Point(Hash.unit(1, i), Hash.unit(2, i)));
        zones = new Point[large ? 256 : 32][];
        for (int z = 0; z < zones.length; z++) {
            zones[z] = new Point[24 + z % 41];
            for (int v = 0; v < zones[z].length; v++) {
                double angle = 2 * Math.PI * v / zones[z].length, radius = 0.025 + 0.02 * Hash.unit(3, 64 * z + v);
                zones[z][v] = new Point((float) (Hash.unit(4, z) + radius * Math.cos(angle)), (float)
                        (Hash.unit(5, z) + radius * Math.sin(angle)));
            }
        }
        boxes = new Box[zones.length];
        Arrays.fill(boxes, new Box(0, 0, 0, 0));
        zoneOf = new int[fixes.length];
        visits = new int[zones.length];
    }

    private void bound() {
        for (int z = 0; z < zones.length; z++) {
            Point first = zones[z][0];
            Box box = new Box(first.x, first.y, first.x, first.y);
            for (Point corner : zones[z]) box = box.including(corner);
            boxes[z] = box;
        }
    }

    private static boolean inside(Point[] ring, Point p) {
        boolean inside = false;
        Point a = ring[ring.length - 1];
        for (Point b : ring) {
            if ((a.y > p.y) != (b.y > p.y) && p.x < (b.x - a.x) * (p.y - a.y) / (b.y - a.y) + a.x) inside = !inside;
            a = b;
        }
        return inside;
    }

    private int firstZone(Point p) {
        for (int z = 0; z < zones.length; z++) {
            if (boxes[z].contains(p) && inside(zones[z], p)) return z;
        }
        return -1;
    }

    private void locate() {
        IntStream.range(0, fixes.length).forEach(i -> zoneOf[i] = firstZone(fixes[i]));
    }

    private void tally() {
        Arrays.fill(visits, 0);
        for (int zone : zoneOf) {
            if (zone >= 0) visits[zone]++;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("bound", () -> bound()).task("locate", () -> locate()).task("tally", () -> tally());
    }

    @Override
    public void onJvm() {
        bound();
        locate();
        tally();
    }

    @Override
    public Object[] results() {
        return new Object[] {zoneOf, visits};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
