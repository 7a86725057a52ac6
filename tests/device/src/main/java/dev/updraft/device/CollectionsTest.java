package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static dev.updraft.device.Oracle.assertSameAsJvm;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Queues, lists and long arrays of plain values that a kernel creates. */
final class CollectionsTest {
    record Hit(float score, int id) {}

    record Complex(double re, double im) {}

    @Test
    void aPriorityQueueKeepsTheBest() {
        int[] scores = new Random(1).ints(5000, 0, 100_000).toArray();
        assertSameAsJvm(x -> {
            var best = new PriorityQueue<Hit>(Comparator.comparingDouble(Hit::score));
            for (int i = 0; i < 300; i++) {
                best.add(new Hit(scores[10 * x + i], i));
                if (best.size() > 1 + x % 30) {
                    best.poll();
                }
            }
            return best.element().id() + 1000 * best.size();
        });
    }

    @Test
    void aQueueAndAListGrowWithTheData() {
        assertSameAsJvm(x -> {
            var pending = new ArrayDeque<Integer>();
            List<Integer> leaves = new ArrayList<>();
            pending.add(x);
            while (!pending.isEmpty()) {
                int next = pending.remove();
                if (next < 4) {
                    leaves.add(next);
                } else {
                    pending.add(next / 2);
                    pending.add(next / 3);
                }
            }
            int hash = 0;
            for (int leaf : leaves) {
                hash = 31 * hash + leaf;
            }
            return hash;
        });
    }

    @Test
    void aCollectionThatOutgrowsItsRoomIsLeftToTheJvm() {
        int[] counts = {256, 257};
        assertBailsOut("a collection outgrows its room", () -> {
            for (@Parallel int i = 0; i < counts.length; i++) {
                List<Integer> list = new ArrayList<>();
                for (int k = 0; k < counts[i]; k++) {
                    list.add(k);
                }
                counts[i] = list.size();
            }
        });
    }

    private static Complex[] turned(Complex[] numbers) {
        var next = new Complex[numbers.length];
        for (@Parallel int i = 0; i < next.length; i++) {
            Complex other = numbers[(i + 1) % next.length];
            next[i] = new Complex(-other.im(), other.re() + i);
        }
        return next;
    }

    @Test
    void aLongArrayOfRecordsIsScratch() {
        for (int length : new int[] {100, 9000}) {
            assertFillsLikeJvm(length, out -> {
                var numbers = new Complex[out.length];
                Arrays.setAll(numbers, i -> new Complex(i, 1));
                Complex[] last = numbers;
                for (int step = 0; step < 5; step++) {
                    last = turned(last);
                }
                for (@Parallel int i = 0; i < out.length; i++) {
                    out[i] = (long) last[i].re();
                }
            });
        }
    }
}
