package dev.updraft.examples.cull;

import dev.updraft.examples.cull.Mat4.Vec4;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/**
 * Hierarchical-Z occlusion culling (Greene, Kass and Miller, "Hierarchical Z-buffer visibility", 1993).
 *
 * @param occlusion whether to test depth, and not only the view frustum
 */
record Culler(Mat4 viewProjection, Pyramid pyramid, boolean occlusion) {
    enum Outcome {
        OUTSIDE,
        OCCLUDED,
        VISIBLE
    }

    /** What projected corners cover, from -1 to 1 across the viewport, and how many are behind the near plane. */
    private record Footprint(float left, float bottom, float right, float top, float nearest, int behind) {
        static Footprint of(Vec4 clip) {
            Vec4 point = clip.times(1 / clip.w());
            return new Footprint(point.x(), point.y(), point.x(), point.y(), point.z(), clip.z() > clip.w() ? 1 : 0);
        }

        Footprint with(Footprint other) {
            return new Footprint(
                    Math.min(left, other.left),
                    Math.min(bottom, other.bottom),
                    Math.max(right, other.right),
                    Math.max(top, other.top),
                    Math.max(nearest, other.nearest),
                    behind + other.behind);
        }
    }

    void cull(Boxes instances, DrawList visible, DrawList occluded) {
        visible.clear();
        occluded.clear();
        for (@Parallel int i = 0; i < instances.count(); i++) {
            Outcome outcome = classify(instances.get(i));
            if (outcome == Outcome.VISIBLE) {
                visible.append(i);
            } else if (outcome == Outcome.OCCLUDED) {
                occluded.append(i);
            }
        }
    }

    Outcome classify(Box box) {
        Footprint area = Footprint.of(viewProjection.project(box.corner(0)));
        for (int corner = 1; corner < 8; corner++) {
            area = area.with(Footprint.of(viewProjection.project(box.corner(corner))));
        }
        if (area.behind > 0) {
            // A box through the near plane has no bounded rectangle, and nothing is nearer than it.
            return area.behind == 8 ? Outcome.OUTSIDE : Outcome.VISIBLE;
        }
        if (area.right < -1 || area.left > 1 || area.top < -1 || area.bottom > 1) {
            return Outcome.OUTSIDE;
        }
        if (!occlusion) {
            return Outcome.VISIBLE;
        }
        float farthest = pyramid.farthest(
                pixel(area.left, pyramid.width()),
                pixel(area.bottom, pyramid.height()),
                pixel(area.right, pyramid.width()),
                pixel(area.top, pyramid.height()));
        return area.nearest >= farthest ? Outcome.VISIBLE : Outcome.OCCLUDED;
    }

    private static int pixel(float coordinate, int pixels) {
        return Math.min(Math.max((int) ((coordinate + 1) * (0.5f * pixels)), 0), pixels - 1);
    }
}
