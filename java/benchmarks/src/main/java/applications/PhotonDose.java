package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Follows a beam of photons through a voxel phantom by Woodcock tracking. Energies are in MeV. */
final class PhotonDose implements Problem {
    private static final int SIDE = 64;
    private static final float DENSEST = 2, CUTOFF = 0.03f;

    record Vec(float x, float y, float z) {
        Vec advanced(Vec direction, float by) {
            return new Vec(x + by * direction.x, y + by * direction.y, z + by * direction.z);
        }

        boolean isInside() {
            return x >= 0 && x < SIDE && y >= 0 && y < SIDE && z >= 0 && z < SIDE;
        }

        Vec deflected(float cos, float azimuth) {
            float sin = TornadoMath.sqrt(1 - cos * cos);
            float u = sin * TornadoMath.cos(azimuth), v = sin * TornadoMath.sin(azimuth);
            float sign = z < 0 ? -1 : 1, a = -1 / (sign + z), b = x * y * a;
            return new Vec(
                    u * (1 + sign * x * x * a) + v * b + cos * x,
                    u * sign * b + v * (sign + y * y * a) + cos * y,
                    -u * sign * x - v * y + cos * z);
        }
    }

    private static final class Dice {
        private long position;

        Dice(int photon) {
            position = (long) photon << 12;
        }

        float next() {
            return Hash.unit(2, position++);
        }
    }

    private final int photons;
    private final float[] density = new float[SIDE * SIDE * SIDE], dose = new float[density.length];
    private final float[] depthDose = new float[SIDE];
    private final int[] kiloVolts = new int[density.length];

    PhotonDose(boolean large) {
        photons = large ? 4_000_000 : 40_000;
        for (int v = 0; v < density.length; v++) density[v] = 0.25f + 1.5f * Hash.unit(1, v / 8);
    }

    private void follow(Dice dice) {
        Vec place = new Vec(24 + 16 * dice.next(), 24 + 16 * dice.next(), 0), direction = new Vec(0, 0, 1);
        float energy = 0.5f + 2 * dice.next();
        while (energy > 0) {
            float scatter = 0.035f / TornadoMath.sqrt(energy), absorb = 2e-6f / (energy * energy * energy);
            place = place.advanced(direction, -TornadoMath.log(1 - dice.next()) / (DENSEST * (scatter + absorb)));
            if (!place.isInside()) return;
            int voxel = (((int) place.z) * SIDE + (int) place.y) * SIDE + (int) place.x;
            if (dice.next() * DENSEST >= density[voxel]) continue;
            float left = 0;
            if (dice.next() * (scatter + absorb) < scatter) {
                // The Klein-Nishina distribution, by rejection.
                float cos, ratio;
                do {
                    cos = 2 * dice.next() - 1;
                    ratio = 1 / (1 + energy / 0.511f * (1 - cos));
                } while (2 * dice.next() > ratio * (ratio * ratio + 1 - ratio * (1 - cos * cos)));
                direction = direction.deflected(cos, 6.2831855f * dice.next());
                if (energy * ratio > CUTOFF) left = energy * ratio;
            }
            kiloVolts[voxel] += (int) (1000 * (energy - left));
            energy = left;
        }
    }

    private void irradiate() {
        Arrays.fill(kiloVolts, 0);
        for (@Parallel int photon = 0; photon < photons; photon++) follow(new Dice(photon));
        for (@Parallel int v = 0; v < dose.length; v++) dose[v] = kiloVolts[v] / density[v] / photons;
        for (@Parallel int z = 0; z < SIDE; z++) {
            float sum = 0;
            for (int v = 0; v < SIDE * SIDE; v++) sum += dose[z * SIDE * SIDE + v];
            depthDose[z] = sum;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, density)
                .task("irradiate", () -> irradiate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        irradiate();
    }

    @Override
    public Object[] results() {
        return new Object[] {dose, depthDose};
    }

    @Override
    public double tolerance() {
        return 1e-2;
    }
}
