package programs.science;

record Vec3(double x, double y, double z) {
    static Vec3 at(double[] a, int i) {
        return new Vec3(a[3 * i], a[3 * i + 1], a[3 * i + 2]);
    }

    void store(double[] a, int i) {
        a[3 * i] = x;
        a[3 * i + 1] = y;
        a[3 * i + 2] = z;
    }

    Vec3 plus(Vec3 o) {
        return new Vec3(x + o.x, y + o.y, z + o.z);
    }

    Vec3 minus(Vec3 o) {
        return new Vec3(x - o.x, y - o.y, z - o.z);
    }

    Vec3 times(double s) {
        return new Vec3(x * s, y * s, z * s);
    }

    double dot(Vec3 o) {
        return x * o.x + y * o.y + z * o.z;
    }
}
