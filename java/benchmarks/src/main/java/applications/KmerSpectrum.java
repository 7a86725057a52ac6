package applications;

import dev.updraft.Atomics;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Counts the canonical k-mers of sequencing reads, makes their spectrum, and finds each read's longest trusted stretch. */
final class KmerSpectrum implements Problem {
    private static final int READ = 100, SOLID = 4;
    private final int k, reads;
    private final byte[] bases;
    private final IntArray counts, spectrum = new IntArray(256), trusted;

    KmerSpectrum(boolean large) {
        k = large ? 13 : 8;
        reads = large ? 500_000 : 500;
        byte[] genome = new byte[4 * reads + READ];
        for (int i = 0; i < genome.length; i++) genome[i] = (byte) Hash.below(1, i, 4);
        bases = new byte[reads * READ];
        for (int r = 0; r < reads; r++) {
            int from = Hash.below(2, r, 4 * reads);
            for (int i = 0; i < READ; i++) {
                int misread = Hash.below(3, r * READ + i, 100) == 0 ? 1 : 0;
                bases[r * READ + i] = (byte) "ACGT".charAt(genome[from + i] ^ misread);
            }
        }
        counts = new IntArray(1 << 2 * k);
        trusted = new IntArray(reads);
    }

    /** A sliding window over both strands. */
    private static final class Window {
        private final int k;
        private int forward, reverse, seen;

        Window(int k) {
            this.k = k;
        }

        boolean push(byte base) {
            int code = switch (base) {
                case 'A' -> 0;
                case 'C' -> 1;
                case 'G' -> 2;
                default -> 3;
            };
            forward = (forward << 2 | code) & ((1 << 2 * k) - 1);
            reverse = reverse >>> 2 | (3 - code) << 2 * (k - 1);
            return ++seen >= k;
        }

        int canonical() {
            return Math.min(forward, reverse);
        }
    }

    void count() {
        for (@Parallel int i = 0; i < counts.getSize(); i++) counts.set(i, 0);
        for (@Parallel int r = 0; r < reads; r++) {
            var window = new Window(k);
            for (int i = 0; i < READ; i++) {
                if (window.push(bases[r * READ + i])) Atomics.getAndAdd(counts, window.canonical(), 1);
            }
        }
    }

    void summarise() {
        for (@Parallel int i = 0; i < spectrum.getSize(); i++) spectrum.set(i, 0);
        for (@Parallel int i = 0; i < counts.getSize(); i++) {
            if (counts.get(i) > 0) Atomics.getAndAdd(spectrum, Math.min(counts.get(i), 255), 1);
        }
    }

    void trim() {
        for (@Parallel int r = 0; r < reads; r++) {
            var window = new Window(k);
            int run = 0, longest = 0;
            for (int i = 0; i < READ; i++) {
                if (!window.push(bases[r * READ + i])) continue;
                run = counts.get(window.canonical()) >= SOLID ? run + 1 : 0;
                longest = Math.max(longest, run);
            }
            trusted.set(r, longest);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("count", () -> count())
                .task("summarise", () -> summarise())
                .task("trim", () -> trim());
    }

    @Override
    public void onJvm() {
        count();
        summarise();
        trim();
    }

    @Override
    public Object[] results() {
        return new Object[] {trusted, spectrum};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
