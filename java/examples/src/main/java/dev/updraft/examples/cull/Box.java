package dev.updraft.examples.cull;

/** An axis-aligned box, by two opposite corners. */
record Box(Vec3 low, Vec3 high) {
    /** Each of the three low bits of {@code index} picks a side. */
    Vec3 corner(int index) {
        return new Vec3(
                (index & 1) == 0 ? low.x() : high.x(),
                (index & 2) == 0 ? low.y() : high.y(),
                (index & 4) == 0 ? low.z() : high.z());
    }

    /** The least t from {@code start} on at which origin + t direction is inside, or infinity (the slab method). */
    float entry(Vec3 origin, Vec3 direction, float start) {
        Span inside = new Span(start, Float.POSITIVE_INFINITY)
                .within(low.x() - origin.x(), high.x() - origin.x(), direction.x())
                .within(low.y() - origin.y(), high.y() - origin.y(), direction.y())
                .within(low.z() - origin.z(), high.z() - origin.z(), direction.z());
        return inside.from <= inside.to ? inside.from : Float.POSITIVE_INFINITY;
    }

    private record Span(float from, float to) {
        Span within(float low, float high, float speed) {
            return new Span(
                    Math.max(from, Math.min(low / speed, high / speed)),
                    Math.min(to, Math.max(low / speed, high / speed)));
        }
    }
}
