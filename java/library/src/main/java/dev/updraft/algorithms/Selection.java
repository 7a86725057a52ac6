package dev.updraft.algorithms;

import static dev.updraft.algorithms.Order.DIGITS;
import static dev.updraft.algorithms.Order.DIGIT_BITS;

import dev.updraft.Atomics;
import dev.updraft.Scratch;

/** Finds the greatest elements of rows, or the element of one rank, without sorting them all. */
final class Selection {
    private static final int BATCH = 8;
    private static final int CHUNK = 1 << 14;

    /** A row with no more hands than this gets a small team, of which a GPU runs many more at once. */
    private static final int FEW_HANDS = 512;

    private Selection() {}

    /** Returns the bits of the element that a sort would put at {@code rank}. It narrows them down digit by digit. */
    static long select(Column column, int rank) {
        if (rank < 0 || rank >= column.length()) {
            throw new IllegalArgumentException("There is no rank " + rank + " among " + column.length() + " elements");
        }
        Order order = Order.of(column, false);
        int[] counts = Scratch.ints(order.places() * DIGITS);
        // The digits that are known so far, and the number of elements that are below all that start with them.
        long[] known = Scratch.longs(2);
        Column.of(counts).fill(0);
        Column.of(known).fill(0);
        for (int round = 0; round < order.places(); round++) {
            int place = order.places() - 1 - round;
            countCandidates(column, order, known, place, counts);
            Team.launch(1, DIGITS, team -> {
                int[] own = team.ints(DIGITS);
                team.share(DIGITS, digit -> own[digit] = counts[place * DIGITS + digit]);
                team.share(1, only -> {
                    int digit = 0;
                    int below = (int) known[1];
                    while (digit < DIGITS - 1 && below + own[digit] <= rank) {
                        below += own[digit++];
                    }
                    known[0] = (known[0] << DIGIT_BITS) | digit;
                    known[1] = below;
                });
            });
        }
        return order.raw(known[0] - order.sign());
    }

    private static void countCandidates(Column column, Order order, long[] known, int place, int[] counts) {
        Team.launch(Math.ceilDiv(column.length(), CHUNK), DIGITS, team -> {
            int[] own = team.ints(DIGITS);
            team.share(DIGITS, digit -> own[digit] = 0);
            int first = team.index() * CHUNK;
            long wanted = known[0];
            team.share(Math.min(CHUNK, column.length() - first), i -> {
                long raw = column.get(first + i);
                if ((order.key(raw) + order.sign()) >>> (place * DIGIT_BITS) >>> DIGIT_BITS == wanted) {
                    team.count(own, order.digit(raw, place));
                }
            });
            team.share(DIGITS, digit -> Atomics.getAndAdd(counts, place * DIGITS + digit, own[digit]));
        });
    }

    static void top(Column values, int rowLength, int k, Column greatest, Column indices) {
        int rows = values.items("values", rowLength);
        if (k < 0 || k > rowLength) {
            throw new IllegalArgumentException("k is " + k + ", but must be from 0 to the row length, " + rowLength);
        }
        greatest.requireLength("greatest", (long) rows * k);
        indices.requireLength("indices", (long) rows * k);
        greatest.requireApart("greatest", values, "values");
        indices.requireApart("indices", values, "values");
        indices.requireApart("indices", greatest, "greatest");
        if (k > Leaders.MOST) {
            bySorting(values, rowLength, k, indices);
        } else if (k > 0) {
            byDelegates(values, rows, rowLength, k, indices);
        }
        Team.forEach(
                rows * k,
                i -> greatest.set(i, values.get(i / k * rowLength + Math.clamp(indices.getInt(i), 0, rowLength - 1))));
    }

    /**
     * A row is dealt into hands, and one thread finds each hand's best element. The best k of the row then lie in the
     * k hands that have the best of those, as in Gaihre et al.'s Dr. Top-k (2021), so the row is read about once.
     */
    private static void byDelegates(Column values, int rows, int rowLength, int k, Column indices) {
        Order order = Order.of(values, true);
        int hands = Math.min(rowLength, ((int) Math.sqrt((double) rowLength * k) | (Integer.SIZE - 1)) + 1);
        int[] delegates = Scratch.ints(rows * hands);
        Team.forEach(
                rows * hands,
                i -> delegates[i] =
                        bestOfHand(values.slice(i / hands * rowLength, rowLength), order, i % hands, hands));
        Team.launch(rows, hands <= FEW_HANDS ? FEW_HANDS / 4 : Leaders.MOST, team -> {
            var leaders = new Leaders(team, values.slice(team.index() * rowLength, rowLength), k);
            int[] chosen = team.ints(Leaders.MOST);
            leaders.offer(hands, hand -> delegates[team.index() * hands + hand]);
            team.share(k, i -> chosen[i] = leaders.index(i));
            leaders.offer(k * Math.ceilDiv(rowLength, hands), i -> {
                long at = (long) (i / k) * hands + chosen[i % k] % hands;
                return at < rowLength && at != chosen[i % k] ? (int) at : -1;
            });
            team.deal(k, i -> indices.setInt(team.index() * k + i, leaders.index(i)));
        });
    }

    private static int bestOfHand(Column row, Order order, int hand, int hands) {
        int cards = (row.length() - 1 - hand) / hands + 1;
        int best = 0;
        long bestKey = order.key(row.get(hand));
        for (int first = 0; first < cards; first += BATCH) {
            // Reading the last card again changes nothing, and lets the batch's loads go out together.
            Column held = row.registers(BATCH);
            for (int i = 0; Jit.constant(i) < BATCH; i++) {
                held.set(i, row.get(hand + Math.min(first + i, cards - 1) * hands));
            }
            for (int i = 0; Jit.constant(i) < BATCH; i++) {
                long key = order.key(held.get(i));
                best = key > bestKey ? first + i : best;
                bestKey = order.max(key, bestKey);
            }
        }
        return hand + best * hands;
    }

    private static void bySorting(Column values, int rowLength, int k, Column indices) {
        Column keys = values.twin(values.isWide() ? 'J' : 'I');
        Column places = values.twin('I');
        Column rows = values.twin('I');
        Team.forEach(values.length(), i -> {
            keys.set(i, ~Order.of(values, true).key(values.get(i)));
            places.setInt(i, i);
        });
        Sorter.sort(new Records(keys, places));
        Team.forEach(values.length(), i -> rows.setInt(i, places.getInt(i) / rowLength));
        Sorter.sort(new Records(rows, places));
        Team.forEach(indices.length(), i -> indices.setInt(i, places.getInt(i / k * rowLength + i % k) % rowLength));
    }
}
