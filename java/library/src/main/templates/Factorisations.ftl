<#import "common/types.ftl" as types>
<#list [types.Float, types.Double] as t>
<#assign T = t.raw, get = "get" + t.Raw, sqrt = (T == "float")?then("(float) ", "") + "Math.sqrt">
<@java package="dev.updraft.algorithms" name=t.name + "Cholesky">
import dev.updraft.algorithms.Matrix.Batch;

/** The right-looking blocked Cholesky factorisation of {@code count} matrices, whose size {@code n} is a constant. */
record ${t.name}Cholesky(int count, int n) {
    private static final int BLOCK = 32;
    private static final int PITCH = BLOCK + 1;

    void factor(Batch matrices) {
        Breakdown breakdown = new Breakdown(n);
        Batch lower = Batch.scratch('${t.code}', count, n, n);
        if (n <= ${t.name}Small.LARGEST) {
            Team.forEachOf(count, 1, item -> {
                Matrix held = ${t.name}Small.copyOf(matrices.apply(item));
                ${t.name}Small.cholesky(held, breakdown, item);
                ${t.name}Small.copy(held, lower.apply(item));
            });
        } else if (n <= ${t.name}Shelved.LARGEST) {
            new ${t.name}Shelved(count, n, breakdown).cholesky(matrices, lower);
        } else {
            Batch work = Batch.scratch('${t.code}', count, n, n);
            Matrix.forEach(count, n, n, (item, i, j) -> work.apply(item).set(i, j, matrices.apply(item).${get}(i, j)));
            for (int k = 0; k < n; k += BLOCK) {
                panel(work, lower, k, breakdown);
                int rest = Math.max(n - k - BLOCK, 0);
                Batch strip = lower.block(k + BLOCK, k, rest, BLOCK);
                new ${t.name}Product(count, rest, rest, true, true, ${t.name}Product.SHALLOW).run(strip, strip.transposed(), work.block(k + BLOCK, k + BLOCK, rest, rest));
            }
        }
        breakdown.report("is not positive definite");
        Matrix.forEach(count, n, n, (item, i, j) -> matrices.apply(item).set(i, j, j <= i ? lower.apply(item).${get}(i, j) : 0));
    }

    /**
     * Each team factors the diagonal block for itself, together with one block below it. Columns stay unscaled until
     * the end, so that a step needs one barrier and no square root.
     */
    private void panel(Batch work, Batch lower, int k, Breakdown breakdown) {
        int teams = Math.max((n - k - 1) / BLOCK, 1);
        int width = Math.min(BLOCK, n - k);
        Team.launch(count * teams, BLOCK * BLOCK, team -> {
            int item = team.index() / teams;
            int skipped = team.index() % teams * BLOCK;
            Matrix source = work.apply(item).block(k, k, n - k, width);
            ${T}[] tile = team.${T}s(2 * BLOCK * PITCH);
            ${T}[] reciprocals = team.${T}s(BLOCK);
            team.deal(1, only -> reciprocals[0] = 1 / source.${get}(0, 0));
            team.share(2 * BLOCK * BLOCK, e -> {
                int row = e / BLOCK + (e / BLOCK < BLOCK ? 0 : skipped);
                tile[e / BLOCK * PITCH + e % BLOCK] = source.${get}(Math.min(row, n - k - 1), Math.min(e % BLOCK, width - 1));
            });
            for (int column = 0; column < width - 1; column++) {
                int j = column;
                team.share(BLOCK * BLOCK, e -> eliminate(tile, reciprocals, j, e % BLOCK, e / BLOCK));
            }
            team.deal(2 * BLOCK * BLOCK, e -> {
                int i = e / BLOCK;
                int j = e % BLOCK;
                int row = i + (i < BLOCK ? 0 : skipped);
                if (j <= i && row < n - k && (i >= BLOCK || skipped == 0)) {
                    ${T} pivot = tile[j * PITCH + j];
                    breakdown.noteUnless(i != j || pivot >= ${t.name}.MIN_NORMAL, item, k + j);
                    lower.apply(item).set(k + row, k + j, i == j ? ${sqrt}(pivot) : tile[i * PITCH + j] / ${sqrt}(pivot));
                }
            });
        });
    }

    /** Takes column j out of one element of each block. A subgroup has one column, so those that are done idle. */
    private static void eliminate(${T}[] tile, ${T}[] reciprocals, int j, int row, int column) {
        if (column > j) {
            ${T} factor = -tile[column * PITCH + j] * reciprocals[j];
            ${T} upper = Math.fma(tile[row * PITCH + j], factor, tile[row * PITCH + column]);
            ${T} lower = Math.fma(tile[(row + BLOCK) * PITCH + j], factor, tile[(row + BLOCK) * PITCH + column]);
            tile[row * PITCH + column] = upper;
            tile[(row + BLOCK) * PITCH + column] = lower;
            if (row == j + 1 && column == j + 1) {
                reciprocals[column] = 1 / upper;
            }
        }
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Lu">
import dev.updraft.algorithms.Matrix.Batch;
import java.util.function.Function;

/**
 * The right-looking LU factorisation with partial pivoting of {@code count} matrices, whose size {@code n} is a constant.
 *
 * <p>The rows of a large matrix never move: only their order changes. Blocks of columns are cut into panels that fit one team's local memory.
 */
final class ${t.name}Lu {
    private static final int PANEL_BYTES = 192 << 10;

    /** The updates of a larger matrix have enough large tiles to fill a GPU. */
    private static final int MOST_SHALLOW = 1536;

    /** Local memory for the search of a pivot, on a GPU whose subgroups talk through it. */
    private static final int SPARE_BYTES = 9 << 10;

    /** The low bits of a candidate pivot's magnitude give way to its row, so that one comparison finds both. */
    private static final int ROW_MASK = 0xffff;

    private final int count;
    private final int n;
    private final Batch stored;
    private final Column order;
    private final Breakdown breakdown;

    /** Factors a copy of the matrices, and throws if one is singular. */
    ${t.name}Lu(int count, int n, Batch matrices) {
        this.count = count;
        this.n = n;
        stored = Batch.scratch('${t.code}', count, n, n);
        order = Column.scratch('I', (long) count * n);
        breakdown = new Breakdown(n);
        if (n <= ${t.name}Small.LARGEST) {
            Team.forEachOf(count, 1, item -> inThread(matrices.apply(item), item));
        } else if (n <= ${t.name}Shelved.LARGEST) {
            new ${t.name}Shelved(count, n, breakdown).lu(matrices, stored, order);
        } else {
            Matrix.forEach(count, n, n, (item, i, j) -> stored.apply(item).set(i, j, matrices.apply(item).${get}(i, j)));
            Team.forEach(count * n, i -> order.setInt(i, i % n));
            inBlocks();
        }
        breakdown.report("is singular");
    }

    Batch factors() {
        return keepsRowsInPlace() ? item -> stored.apply(item).reordered(order.slice(item * n, n)) : stored;
    }

    /** Tells whether {@link #factors} finds its rows through their order, and so can only be cut into blocks. */
    boolean keepsRowsInPlace() {
        return n > ${t.name}Shelved.LARGEST;
    }

    Column order() {
        return order;
    }

    private void inThread(Matrix matrix, int item) {
        Matrix held = ${t.name}Small.copyOf(matrix);
        int[] rows = ${t.name}Small.lu(held, breakdown, item);
        for (int i = 0; Jit.constant(i) < n; i++) {
            order.setInt(item * n + i, rows[i]);
        }
        ${t.name}Small.copy(held, stored.apply(item));
    }

    private void inBlocks() {
        int fitting = Integer.highestOneBit(PANEL_BYTES / (n * ${t.bytes} * 5 / 4));
        int width = fitting < 4 ? 16 : Math.min(fitting, 16);
        int panel = width * (n | 1);
        boolean isLocal = fitting >= 4 && Jit.hasGpu(panel * ${t.bytes} + n * Integer.BYTES + SPARE_BYTES);
        Column spilled = Column.scratch('${t.code}', (long) count * panel);
        var lower = new ${t.name}Triangular(count, factors(), true);
        int block = ${t.name}Triangular.BLOCK;
        int held = n > MOST_SHALLOW ? ${t.name}Product.DEEP : ${t.name}Product.SHALLOW;
        for (int first = 0; first < n; first += block) {
            int end = Math.min(first + block, n);
            for (int k = first; k < end; k += width) {
                int size = Math.min(width, end - k);
                int column = k;
                if (isLocal) {
                    panel(k, size, width, team -> Column.of(team.${T}s(panel)), team -> Column.of(team.ints(n)));
                } else {
                    panel(k, size, width, team -> spilled.slice(team.index() * panel, panel), team -> order.slice(team.index() * n + column, n));
                }
                lower.step(k, size, width, n, end - k - size, ${t.name}Product.SHALLOW, factors().block(0, k + size, n, end - k - size));
            }
            lower.step(first, end - first, block, n, n - end, held, factors().block(0, end, n, n - end));
        }
    }

    /** Factors {@code size} columns from column k on, at most the constant {@code width}. A team has one matrix. */
    private void panel(int k, int size, int width, Function<Team, Column> memory, Function<Team, Column> rowMemory) {
        int height = n - k;
        Team.launch(count, Math.min(TeamSort.ceilingPowerOfTwo(n), 1024), team -> {
            Matrix matrix = stored.apply(team.index()).block(0, k, n, size);
            Column own = order.slice(team.index() * n + k, height);
            Matrix tile = Batch.of(memory.apply(team), width, n | 1).apply(0).transposed();
            Column rows = rowMemory.apply(team);
            team.share(height, i -> rows.setInt(i, own.getInt(i)));
            team.share(height * width, e -> tile.set(e / width, e % width, matrix.${get}(rows.getInt(e / width), Math.min(e % width, size - 1))));
            for (int j = 0; j < size; j++) {
                exchange(team, tile, rows, j, pivotRow(team, tile, j, height), width);
                ${T} pivot = tile.${get}(j, j);
                breakdown.noteUnless(team.thread() != 0 || ${t.name}Triangular.canDivideBy(pivot), team.index(), k + j);
                eliminate(team, tile, j, pivot, height, width);
            }
            team.sync();
            team.deal(height * width, e -> {
                if (e % width < size) {
                    matrix.set(rows.getInt(e / width), e % width, tile.${get}(e / width, e % width));
                }
            });
            team.sync();
            team.deal(height, i -> own.setInt(i, rows.getInt(i)));
        });
    }

    /** A thread searches the rows that it has just updated, so no barrier comes between. */
    private static int pivotRow(Team team, Matrix tile, int j, int height) {
        long best = 0;
        for (int i = team.thread(); i < height; i += team.size()) {
            if (i >= j) {
                best = Math.max(best, (Double.doubleToLongBits(Math.abs(tile.${get}(i, j))) | ROW_MASK) - i);
            }
        }
        return ROW_MASK - (int) (team.max(best) & ROW_MASK);
    }

    private static void exchange(Team team, Matrix tile, Column rows, int j, int other, int width) {
        team.share(width + 1, column -> {
            if (column < width) {
                ${T} held = tile.${get}(j, column);
                tile.set(j, column, tile.${get}(other, column));
                tile.set(other, column, held);
            } else {
                int held = rows.getInt(j);
                rows.setInt(j, rows.getInt(other));
                rows.setInt(other, held);
            }
        });
    }

    private static void eliminate(Team team, Matrix tile, int j, ${T} pivot, int height, int width) {
        ${T} reciprocal = 1 / pivot;
        for (int i = team.thread(); i < height; i += team.size()) {
            if (i > j) {
                ${T} factor = ${t.name}Triangular.quotient(tile.${get}(i, j), pivot, reciprocal);
                tile.set(i, j, factor);
                for (int column = j + 1; column < width; column++) {
                    tile.set(i, column, Math.fma(-factor, tile.${get}(j, column), tile.${get}(i, column)));
                }
            }
        }
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Qr">
import dev.updraft.Atomics;
import dev.updraft.Scratch;
import dev.updraft.algorithms.Matrix.Batch;

/**
 * The blocked Householder QR factorisation of {@code count} matrices of {@code m} by {@code n}.
 *
 * <p>A block's reflectors are applied together by the UT transform (Joffrain et al., 2006), which needs only their
 * inner products. Columns are first scaled by powers of two, so that no square overflows.
 */
final class ${t.name}Qr {
    private static final int BLOCK = 32;
    private static final int PITCH = BLOCK + 1;

    /** The rows that one team takes. A sum over all rows adds these chunks' sums in a fixed order. */
    private static final int CHUNK = 128;

    private final int count;
    private final int m;
    private final int n;
    private final int chunks;
    private final int[] exponents;

    /** The scaled matrices, which become R, and to their right any further columns that the reflectors act on. */
    private final Batch work;

    private final Batch reflectors;

    /** For each block, its reflectors' inner products, with the diagonal halved. */
    private final Batch inner;

    /** For each of two turns: each chunk's products of the next column with the block's, and then the pivot's row. */
    private final Batch dots;

    private final Batch partial;
    private final Batch coefficients;

    ${t.name}Qr(int count, int m, int n, Batch matrices, int extra, Batch further) {
        this.count = count;
        this.m = m;
        this.n = n;
        chunks = Math.ceilDiv(m, CHUNK);
        exponents = Scratch.ints(count * n);
        work = Batch.scratch('${t.code}', count, m, n + extra);
        reflectors = Batch.scratch('${t.code}', count, m, n);
        inner = Batch.scratch('${t.code}', count, n, BLOCK);
        dots = Batch.scratch('${t.code}', 2 * count, chunks + 1, BLOCK);
        partial = Batch.scratch('${t.code}', count * chunks, Math.min(BLOCK, n), n + extra);
        coefficients = Batch.scratch('${t.code}', count, Math.min(BLOCK, n), n + extra);
        load(matrices, extra, further);
        for (int k = 0; k < n; k += BLOCK) {
            int width = Math.min(BLOCK, n - k);
            for (int j = -1; j < width; j++) {
                reflect(k, width, j);
            }
            project(k, width, reflectors.block(0, k, m, width), width, inner.block(k, 0, width, width), true);
            apply(k, width, work.block(0, k + width, m, n + extra - k - width), n + extra - k - width, true);
        }
    }

    private void load(Batch matrices, int extra, Batch further) {
        Column.of(exponents).fill(${t.name}.MIN_EXPONENT);
        Matrix.forEach(count, Math.ceilDiv(m, BLOCK), n, (item, run, j) -> {
            Atomics.getAndMax(exponents, item * n + j, ${t.name}Reflector.exponent(matrices.apply(item), run * BLOCK, Math.min(m, (run + 1) * BLOCK), j));
        });
        Matrix.forEach(count, m, n + extra, (item, i, j) -> {
            if (j < n) {
                work.apply(item).set(i, j, matrices.apply(item).${get}(i, j) * scale(item, j, -1));
                reflectors.apply(item).set(i, j, 0${t.code});
            } else {
                work.apply(item).set(i, j, further.apply(item).${get}(i, j - n));
            }
        });
    }

    private ${T} scale(int item, int column, int sign) {
        return ${t.name}Reflector.powerOfTwo(sign * exponents[item * n + column]);
    }

    /** Writes the orthonormal columns and the triangle. */
    void unpack(Batch q, Batch r) {
        Matrix.forEach(count, n, n, (item, i, j) -> r.apply(item).set(i, j, i <= j ? work.apply(item).${get}(i, j) * scale(item, j, 1) : 0));
        Matrix.forEach(count, m, n, (item, i, j) -> q.apply(item).set(i, j, (${T}) (i == j ? 1 : 0)));
        for (int block = (n - 1) / BLOCK; block >= 0; block--) {
            int k = block * BLOCK;
            apply(k, Math.min(BLOCK, n - k), q.block(0, k, m, n - k), n - k, false);
        }
    }

    /** Writes the least-squares solutions for the further columns. */
    void solve(int extra, Batch solutions) {
        Breakdown breakdown = new Breakdown(n);
        Matrix.forEach(count, 1, n, (item, only, j) -> {
            Matrix r = work.apply(item);
            breakdown.noteUnless(${t.name}Reflector.addsRank(r, j, r.${get}(j, j)), item, j);
        });
        breakdown.report("loses rank");
        Batch sides = work.block(0, n, n, extra);
        new ${t.name}Triangular(count, work.block(0, 0, n, n).mirrored(), false).solve(n, extra, sides.upsideDown());
        Matrix.forEach(count, n, extra, (item, i, j) -> solutions.apply(item).set(i, j, sides.apply(item).${get}(i, j) * scale(item, i, -1)));
    }

    /**
     * Makes the reflector of column j of the block at k, applies it to the block, and sums what the next one needs. So a
     * column takes one launch. With j at -1, it only sums.
     */
    private void reflect(int k, int width, int j) {
        int teams = Math.ceilDiv(m - k, CHUNK);
        Team.launch(count * teams, BLOCK * BLOCK, team -> {
            int item = team.index() / teams;
            int first = team.index() % teams * CHUNK;
            Matrix block = work.apply(item).block(k, k, m - k, width);
            Matrix known = dots.apply(2 * item + (j & 1));
            Matrix next = dots.apply(2 * item + (~j & 1));
            ${T}[] tile = team.${T}s(CHUNK * PITCH);
            ${T}[] terms = team.${T}s(BLOCK * BLOCK);
            ${T}[] sums = team.${T}s(2 * BLOCK);
            team.deal(CHUNK * BLOCK, e -> {
                ${T} element = block.${get}(Math.min(first + e / BLOCK, m - k - 1), Math.min(e % BLOCK, width - 1));
                tile[e / BLOCK * PITCH + e % BLOCK] = first + e / BLOCK < m - k ? element : 0;
            });
            if (j >= 0) {
                team.deal(BLOCK, c -> sums[BLOCK + c] = known.${get}(chunks, c));
                team.share(BLOCK * BLOCK, e -> {
                    ${T} sum = 0;
                    for (int chunk = e / BLOCK; chunk < teams; chunk += BLOCK) {
                        sum += known.${get}(chunk, e % BLOCK);
                    }
                    terms[e] = sum;
                });
                team.share(BLOCK, c -> sums[c] = total(terms, c));
                team.share(BLOCK, c -> weigh(sums, terms, j, c));
                team.deal(CHUNK * BLOCK, e -> update(tile, terms, block, reflectors.apply(item).block(k, k, m - k, width), j, first, e));
            }
            team.sync();
            if (j + 1 < width) {
                team.share(BLOCK * BLOCK, e -> {
                    ${T} sum = 0;
                    for (int round = 0; round < CHUNK / BLOCK; round++) {
                        int i = round * BLOCK + e / BLOCK;
                        sum = first + i > j + 1 ? Math.fma(tile[i * PITCH + j + 1], tile[i * PITCH + e % BLOCK], sum) : sum;
                    }
                    terms[e] = sum;
                });
                team.deal(BLOCK, c -> {
                    next.set(first / CHUNK, c, total(terms, c));
                    if (first == 0) {
                        next.set(chunks, c, tile[(j + 1) * PITCH + c]);
                    }
                });
            }
        });
    }

    /** Four sums side by side shorten the chain of additions. */
    private static ${T} total(${T}[] terms, int column) {
        ${T}[] sums = new ${T}[4];
        for (int i = 0; Jit.constant(i) < BLOCK; i++) {
            sums[i % 4] += terms[i * BLOCK + column];
        }
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }

    /** Finds how much of the reflector column c loses. Column j notes its new diagonal element and the reflector's scale. */
    private static void weigh(${T}[] sums, ${T}[] weights, int j, int c) {
        var reflector = ${t.name}Reflector.of(sums[BLOCK + j], sums[j]);
        weights[c] = c == j ? reflector.diagonal() : reflector.weight(sums[BLOCK + c], sums[c]);
        if (c == j) {
            weights[BLOCK] = reflector.scale();
        }
    }

    private static void update(${T}[] tile, ${T}[] weights, Matrix block, Matrix vectors, int j, int first, int e) {
        int row = first + e / BLOCK;
        int c = e % BLOCK;
        if (row < j || row >= block.rows() || c < j || c >= block.columns()) {
            return;
        }
        ${T} own = row == j ? 1 : tile[e / BLOCK * PITCH + j] * weights[BLOCK];
        if (c > j) {
            tile[e / BLOCK * PITCH + c] = Math.fma(-own, weights[c], tile[e / BLOCK * PITCH + c]);
            block.set(row, c, tile[e / BLOCK * PITCH + c]);
        } else {
            vectors.set(row, j, own);
            if (row == j) {
                block.set(j, j, weights[j]);
            }
        }
    }

    /** Multiplies the columns of {@code target} by the block's reflectors, in their order or in the opposite one. */
    private void apply(int k, int width, Batch target, int columns, boolean isForwards) {
        Batch weights = coefficients.block(0, 0, width, columns);
        project(k, width, target, columns, weights, false);
        Batch products = inner.block(k, 0, width, width);
        new ${t.name}Triangular(count, isForwards ? products : products.mirrored(), false)
                .inTeams(width, BLOCK, ${t.name}Triangular.WIDTH, columns, isForwards ? weights : weights.upsideDown());
        ${t.name}Product.subtract(count, m - k, columns, ${t.name}Product.SHALLOW, reflectors.block(k, k, m - k, width), weights, target.block(k, 0, m - k, columns));
    }

    /** Finds the inner products of the block's reflectors with the columns of {@code target}. */
    private void project(int k, int width, Batch target, int columns, Batch result, boolean halvesDiagonal) {
        int parts = Math.ceilDiv(m - k, CHUNK);
        Batch left = part -> chunk(reflectors.block(0, k, m, width), k, parts, part).transposed();
        new ${t.name}Product(count * parts, width, columns, false, false, ${t.name}Product.SHALLOW).run(left, part -> chunk(target, k, parts, part), partial);
        Matrix.forEach(count, width, columns, (item, i, j) -> {
            ${T} sum = 0;
            for (int part = 0; part < parts; part++) {
                sum += partial.apply(item * parts + part).${get}(i, j);
            }
            result.apply(item).set(i, j, halvesDiagonal && i == j ? sum / 2 : sum);
        });
    }

    private Matrix chunk(Batch batch, int k, int parts, int part) {
        Matrix whole = batch.apply(part / parts);
        int first = k + part % parts * CHUNK;
        return whole.block(first, 0, Math.min(CHUNK, m - first), whole.columns());
    }
}
</@java>
</#list>
