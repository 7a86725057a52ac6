package spellings;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The sum of each shop's sales. */
final class Totals {
    private final int shops = 500;
    private final int[] shop, cents;

    Totals(boolean large) {
        int sales = large ? 20_000_000 : 5003;
        shop = Inputs.ints(1, sales, shops);
        cents = Inputs.ints(2, sales, 100_000);
    }

    Spelling columns() {
        long[] totals = new long[shops];
        Task task = () -> {
            Arrays.fill(totals, 0);
            for (int i = 0; i < shop.length; i++) totals[shop[i]] += cents[i];
        };
        return new Spelling(task, totals);
    }

    private record Sale(int shop, int cents) {}

    Spelling records() {
        List<Sale> sales = IntStream.range(0, shop.length)
                .mapToObj(i -> new Sale(shop[i], cents[i]))
                .toList();
        AtomicLongArray totals = new AtomicLongArray(shops);
        Task task = () -> {
            for (int s = 0; s < totals.length(); s++) totals.set(s, 0);
            sales.parallelStream().forEach(sale -> totals.addAndGet(sale.shop, sale.cents));
        };
        return new Spelling(
                task,
                totals,
                () -> IntStream.range(0, shops).mapToLong(totals::get).toArray());
    }

    /** Rows of eight bytes, as in a binary file. */
    Spelling segment() {
        MemorySegment file = Arena.ofAuto().allocate(JAVA_INT, 2L * shop.length);
        for (int i = 0; i < shop.length; i++) {
            file.set(JAVA_INT, 8L * i, shop[i]);
            file.set(JAVA_INT, 8L * i + 4, cents[i]);
        }
        long[] totals = new long[shops];
        Task task = () -> {
            Arrays.fill(totals, 0);
            for (@Parallel long offset = 0; offset < file.byteSize(); offset += 8) {
                totals[file.get(JAVA_INT, offset)] += file.get(JAVA_INT, offset + 4);
            }
        };
        return new Spelling(task, totals);
    }
}
