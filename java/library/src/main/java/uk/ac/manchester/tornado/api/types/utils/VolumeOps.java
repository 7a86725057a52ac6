package uk.ac.manchester.tornado.api.types.utils;

import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.vectors.Float3;
import uk.ac.manchester.tornado.api.types.volumes.VolumeShort2;

/**
 * Samples a truncated signed distance field as KinectFusion stores it (Newcombe et al., 2011): the first lane of each
 * voxel is the distance, scaled to the range of a {@code short}.
 */
public class VolumeOps {
    private static final float DISTANCE_UNIT = 1.0f / 32766;

    /** Creates an instance, which has no use: every method is static. */
    public VolumeOps() {}

    /** Returns the distance at {@code point}, interpolated trilinearly, in a volume of the physical {@code size}. */
    public static float interp(VolumeShort2 volume, Float3 size, Float3 point) {
        return Cell.around(volume, size, point).interpolate(0, 0, 0) * DISTANCE_UNIT;
    }

    /** Returns the gradient at {@code point}, from central differences, in a volume of the physical {@code size}. */
    public static Float3 grad(VolumeShort2 volume, Float3 size, Float3 point) {
        Cell cell = Cell.around(volume, size, point);
        var gradient = new Float3(cell.interpolate(1, 0, 0), cell.interpolate(0, 1, 0), cell.interpolate(0, 0, 1));
        return Float3.mult(gradient, Float3.mult(Float3.div(size, extents(volume)), 0.5f * DISTANCE_UNIT));
    }

    /** Returns the stored distance of a voxel. */
    public static float vs(VolumeShort2 volume, int x, int y, int z) {
        return volume.get(x, y, z).getX();
    }

    /** Returns the stored distance of a voxel. */
    public static float vs1(int x, int y, int z, VolumeShort2 volume) {
        return vs(volume, x, y, z);
    }

    private static Float3 extents(VolumeShort2 volume) {
        return new Float3((float) volume.X(), (float) volume.Y(), (float) volume.Z());
    }

    /** The eight voxels around a point: the lowest is at (x, y, z), and the point is {@code offset} from it. */
    private record Cell(VolumeShort2 volume, int x, int y, int z, Float3 offset) {
        static Cell around(VolumeShort2 volume, Float3 size, Float3 point) {
            Float3 scaled = Float3.sub(Float3.div(Float3.mult(point, extents(volume)), size), 0.5f);
            Float3 lowest = Float3.floor(scaled);
            return new Cell(
                    volume, (int) lowest.getX(), (int) lowest.getY(), (int) lowest.getZ(), Float3.fract(scaled));
        }

        /** Interpolates the distances, or their central differences along the axis whose step is 1. */
        float interpolate(int dx, int dy, int dz) {
            return mix(plane(z, dx, dy, dz), plane(z + 1, dx, dy, dz), offset.getZ());
        }

        private float plane(int k, int dx, int dy, int dz) {
            return mix(row(y, k, dx, dy, dz), row(y + 1, k, dx, dy, dz), offset.getY());
        }

        private float row(int j, int k, int dx, int dy, int dz) {
            return mix(corner(x, j, k, dx, dy, dz), corner(x + 1, j, k, dx, dy, dz), offset.getX());
        }

        private float corner(int i, int j, int k, int dx, int dy, int dz) {
            float ahead = nearest(i + dx, j + dy, k + dz);
            return dx + dy + dz == 0 ? ahead : ahead - nearest(i - dx, j - dy, k - dz);
        }

        private float nearest(int i, int j, int k) {
            return vs(
                    volume,
                    TornadoMath.clamp(i, 0, volume.X() - 1),
                    TornadoMath.clamp(j, 0, volume.Y() - 1),
                    TornadoMath.clamp(k, 0, volume.Z() - 1));
        }

        private static float mix(float low, float high, float weight) {
            return low * (1 - weight) + high * weight;
        }
    }
}
