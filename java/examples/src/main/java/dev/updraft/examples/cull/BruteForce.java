package dev.updraft.examples.cull;

import dev.updraft.examples.cull.Mat4.Vec4;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** Decides whether a box shows by casting a ray at it through every pixel that it could cover. */
record BruteForce(Camera camera, Pyramid.Level depth) {
    /** Rays and projections round differently, so a tie in depth counts as hidden. */
    private static final float SLACK = 1.0001f;

    boolean sees(Box box) {
        Mat4 matrix = camera.viewProjection();
        List<Vec4> corners = IntStream.range(0, 8)
                .mapToObj(corner -> matrix.project(box.corner(corner)))
                .toList();
        if (corners.stream().allMatch(corner -> corner.w() < Camera.NEAR)) {
            return false;
        }
        return candidates(corners, Vec4::y, camera.height())
                .anyMatch(y -> candidates(corners, Vec4::x, camera.width())
                        .anyMatch(x -> camera.depthOf(box, x, y) > SLACK * depth.get(x, y)));
    }

    /** The pixels along one axis that the corners span, with a margin; all of them if a corner is behind the eye. */
    private static IntStream candidates(List<Vec4> corners, ToDoubleFunction<Vec4> axis, int pixels) {
        if (corners.stream().anyMatch(corner -> corner.w() <= 0)) {
            return IntStream.range(0, pixels);
        }
        DoubleSummaryStatistics span = corners.stream()
                .mapToDouble(corner -> (axis.applyAsDouble(corner) / corner.w() + 1) / 2 * pixels)
                .summaryStatistics();
        return IntStream.range((int) Math.max(span.getMin() - 2, 0), (int) Math.min(span.getMax() + 3, pixels));
    }
}
