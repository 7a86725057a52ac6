package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;

/** Calibrates and stacks dithered CCD frames, subtracts the sky, finds the stars and measures their fluxes. */
final class StarStack implements Problem {
    private static final int FRAMES = 15, TILE = 32, AREA = TILE * TILE, APERTURE = 5;
    private final int size, tiles;
    private final int[] shiftX = new int[FRAMES], shiftY = new int[FRAMES], stars, count = new int[1];
    private final ShortArray raw;
    private final FloatArray dark, flat, image, byTile, smooth, flux;

    StarStack(boolean large) {
        size = large ? 2560 : 128;
        tiles = size / TILE;
        int pixels = size * size;
        raw = new ShortArray(FRAMES * pixels);
        dark = new FloatArray(pixels);
        flat = new FloatArray(pixels);
        image = new FloatArray(pixels);
        byTile = new FloatArray(pixels);
        smooth = new FloatArray(pixels);
        stars = new int[2 * tiles * tiles];
        flux = new FloatArray(stars.length);
        int[] scene = new int[pixels];
        for (int p = 0; p < pixels; p++) {
            int x = p % size, y = p / size, tile = y / TILE * tiles + x / TILE;
            int dx = x % TILE - 8 - Hash.below(1, tile, 16), dy = y % TILE - 8 - Hash.below(2, tile, 16);
            int q = 4 + dx * dx + dy * dy;
            scene[p] = 400 + 64 * x / size + 64 * Hash.below(3, tile, 20000) / q / q / q;
            dark.set(p, 100 + Hash.below(4, p, 20));
            flat.set(p, (240 + Hash.below(5, p, 32)) / 256f);
        }
        for (int f = 0; f < FRAMES; f++) {
            shiftX[f] = Hash.below(6, f, 7) - 3;
            shiftY[f] = Hash.below(7, f, 7) - 3;
            for (int y = 0; y < size; y++) {
                for (int x = 0; x < size; x++) {
                    int p = y * size + x, noise = Hash.below(8, f * pixels + p, 65536);
                    int light = (int) (scene[at(x - shiftX[f], y - shiftY[f])] * flat.get(p) + dark.get(p));
                    int cosmicRay = noise < 64 ? 5000 : 0;
                    raw.set(f * pixels + p, (short) (light + noise % 64 + cosmicRay));
                }
            }
        }
    }

    private int at(int x, int y) {
        return Math.clamp(y, 0, size - 1) * size + Math.clamp(x, 0, size - 1);
    }

    /** The mean of the samples within three robust deviations of their median. */
    private static float clippedMean(float[] samples) {
        Arrays.sort(samples);
        int n = samples.length, kept = 0;
        float median = samples[n / 2], limit = 3 * 0.741f * (samples[3 * n / 4] - samples[n / 4]), sum = 0;
        for (float sample : samples) {
            if (Math.abs(sample - median) <= limit) {
                sum += sample;
                kept++;
            }
        }
        return sum / kept;
    }

    private void stack() {
        for (@Parallel int y = 0; y < size; y++) {
            for (@Parallel int x = 0; x < size; x++) {
                float[] samples = new float[FRAMES];
                for (int f = 0; f < FRAMES; f++) {
                    int p = at(x + shiftX[f], y + shiftY[f]);
                    samples[f] = (raw.get(f * size * size + p) - dark.get(p)) / flat.get(p);
                }
                image.set(y * size + x, clippedMean(samples));
            }
        }
    }

    private float quantile(int x, int y, int rank) {
        return byTile.get((y / TILE * tiles + x / TILE) * AREA + rank);
    }

    private void subtractSky() {
        for (@Parallel int i = 0; i < size * size; i++) {
            int tile = i / AREA, x = tile % tiles * TILE + i % TILE, y = tile / tiles * TILE + i % AREA / TILE;
            byTile.set(i, image.get(y * size + x));
        }
        Sort.rows(byTile, AREA);
        for (@Parallel int p = 0; p < size * size; p++) {
            image.set(p, image.get(p) - quantile(p % size, p / size, AREA / 2));
        }
    }

    private boolean isStar(int x, int y) {
        float noise = quantile(x, y, AREA / 2) - quantile(x, y, AREA / 6), value = smooth.get(y * size + x);
        if (value <= 8 * noise) return false;
        for (int dy = -2; dy <= 2; dy++) {
            for (int dx = -2; dx <= 2; dx++) {
                if (smooth.get(at(x + dx, y + dy)) > value) return false;
            }
        }
        return true;
    }

    private void measure() {
        for (@Parallel int y = 0; y < size; y++) {
            for (@Parallel int x = 0; x < size; x++) {
                float sum = 0;
                for (int dy = -1; dy <= 1; dy++) {
                    for (int dx = -1; dx <= 1; dx++) {
                        sum += (2 - Math.abs(dx)) * (2 - Math.abs(dy)) * image.get(at(x + dx, y + dy));
                    }
                }
                smooth.set(y * size + x, sum / 16);
            }
        }
        int found = 0;
        for (int p = 0; p < size * size; p++) {
            if (isStar(p % size, p / size)) stars[found++] = p;
        }
        count[0] = found;
        for (@Parallel int s = 0; s < found; s++) {
            float sum = 0;
            for (int dy = -APERTURE; dy <= APERTURE; dy++) {
                for (int dx = -APERTURE; dx <= APERTURE; dx++) {
                    if (dx * dx + dy * dy > APERTURE * APERTURE) continue;
                    sum += image.get(at(stars[s] % size + dx, stars[s] / size + dy));
                }
            }
            flux.set(s, sum);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, raw, dark, flat, shiftX, shiftY)
                .task("stack", () -> stack())
                .task("sky", () -> subtractSky())
                .task("measure", () -> measure())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        stack();
        subtractSky();
        measure();
    }

    @Override
    public Object[] results() {
        return new Object[] {flux, stars, count};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
