<#import "common/types.ftl" as types>
<#assign reals = [types.Float, types.Double]>
<#assign shapes = [["int length"], ["int rows", "int columns"], ["int planes", "int rows", "int columns"]]>

<@java package="dev.updraft.algorithms" name="Fft">
import ${types.api}.types.arrays.DoubleArray;
import ${types.api}.types.arrays.FloatArray;

/**
 * Discrete Fourier transforms of any length, in one to three dimensions.
 *
 * <p>A complex number is two neighbouring elements, the real part first. The last dimension varies fastest, and an array
 * may hold any number of signals, one after another. A forward transform sums {@code x[j] exp(-2 pi i j k / n)}, and an
 * inverse one divides by the number of points, as NumPy's do. A wrong length throws {@link IllegalArgumentException}.
 */
public final class Fft {
    private Fft() {}
<#list reals as t><#list types.arrays(t) as A><#list shapes as shape>
<#assign sizes = shape?join(", "), names = shape?map(size -> size?keep_after(" "))>
<#assign axes = "new int[] {" + names?map(name -> "Jit.constant(${name})")?join(", ") + "}">

    /** Transforms complex signals. The two arrays may be the same. */
    public static void forward(${A} in, ${A} out, ${sizes}) {
        ${t.name}Fft.complex(Column.of(in), Column.of(out), ${axes}, false);
    }

    /** Undoes {@code forward}. The two arrays may be the same. */
    public static void inverse(${A} in, ${A} out, ${sizes}) {
        ${t.name}Fft.complex(Column.of(in), Column.of(out), ${axes}, true);
    }

    /** Transforms real signals. Their spectra keep {@code ${names?last} / 2 + 1} complex numbers of the last dimension. */
    public static void forwardReal(${A} signals, ${A} spectra, ${sizes}) {
        ${t.name}Fft.forwardReal(Column.of(signals), Column.of(spectra), ${axes});
    }

    /** Undoes {@code forwardReal}, and leaves the spectra as they are. */
    public static void inverseReal(${A} spectra, ${A} signals, ${sizes}) {
        ${t.name}Fft.inverseReal(Column.of(spectra), Column.of(signals), ${axes});
    }
</#list></#list></#list>
}
</@java>

<#list reals as t>
<#assign T = t.raw, Z = t.name + "Complex", narrow = (T == "float")?then("(float) ", "")>
<#assign Source = "IntFunction<${Z}>", Sink = "${Z}.Sink">
<@java package="dev.updraft.algorithms" name=Z>
/** A complex number. Products are fused, in one fixed way. */
record ${Z}(${T} re, ${T} im) {
    /** Where a transform's results go. */
    interface Sink {
        void set(int index, ${Z} value);
    }

    static ${Z} at(Column column, int index) {
        return new ${Z}(column.get${t.Raw}(2 * index), column.get${t.Raw}(2 * index + 1));
    }

    static Sink into(Column column) {
        return (index, value) -> {
            column.set${t.Raw}(2 * index, value.re);
            column.set${t.Raw}(2 * index + 1, value.im);
        };
    }

    /** Returns {@code exp(-2 pi i k / n)} for k from 0 to n. The angle is reduced exactly, and then needs few terms. */
    static ${Z} root(int k, int n) {
        int quadrant = (int) ((8L * k + n) / (2L * n));
        ${T} x = (${T}) (4 * k - quadrant * n) * ${narrow}(Math.PI / 2 / n);
        ${T} square = x * x;
<#assign terms = (T == "float")?then(5, 8)>
<#function inverseFactorial n><#return narrow + "(1.0 / " + (2..n)?map(k -> k?c)?join(" / ") + ")"></#function>
        ${T} sine = ${inverseFactorial(2 * terms + 1)};
        ${T} cosine = ${inverseFactorial(2 * terms)};
<#list terms - 1..1 as k>
        sine = Math.fma(sine, -square, ${inverseFactorial(2 * k + 1)});
        cosine = Math.fma(cosine, -square, ${inverseFactorial(2 * k)});
</#list>
        sine = Math.fma(sine * -square, x, x);
        cosine = Math.fma(cosine, -square, 1);
        ${T} re = (quadrant & 1) == 0 ? cosine : -sine;
        ${T} im = (quadrant & 1) == 0 ? -sine : -cosine;
        return new ${Z}((quadrant & 2) == 0 ? re : -re, (quadrant & 2) == 0 ? im : -im);
    }

    ${Z} plus(${Z} other) {
        return new ${Z}(re + other.re, im + other.im);
    }

    ${Z} minus(${Z} other) {
        return new ${Z}(re - other.re, im - other.im);
    }

    ${Z} times(${Z} other) {
        return new ${Z}(Math.fma(re, other.re, -(im * other.im)), Math.fma(re, other.im, im * other.re));
    }

    ${Z} times(${T} factor) {
        return new ${Z}(re * factor, im * factor);
    }

    ${Z} plusTimes(${Z} other, ${T} factor) {
        return new ${Z}(Math.fma(other.re, factor, re), Math.fma(other.im, factor, im));
    }

    ${Z} timesMinusI() {
        return new ${Z}(im, -re);
    }

    ${Z} conjugate() {
        return new ${Z}(re, -im);
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Butterfly">
/** A transform of up to 16 points in a thread's registers, by decimation in frequency. The radix is a constant. */
final class ${t.name}Butterfly {
    private final int radix;
    private final ${Z}[] roots;

    /** Where the passes leave each frequency. */
    private final int[] places;

    ${t.name}Butterfly(int radix) {
        this.radix = radix;
        roots = new ${Z}[radix];
        places = new int[radix];
        for (int k = 0; Jit.constant(k) < radix; k++) {
            roots[k] = ${Z}.root(k, radix);
            for (int length = radix, rest = k; Jit.constant(length) > 1; ) {
                int prime = Radices.leastFactor(length);
                length /= prime;
                places[k] += rest % prime * length;
                rest /= prime;
            }
        }
    }

    /** Returns the transform of {@code points}, which it overwrites. */
    ${Z}[] transform(${Z}[] points) {
        for (int length = radix; Jit.constant(length) > 1; ) {
            int prime = Radices.leastFactor(length);
            int stride = length / prime;
            for (int i = 0; Jit.constant(i) < radix / prime; i++) {
                int first = i / stride * length + i % stride;
                ofPrime(points, first, stride, prime);
                for (int k = 1; Jit.constant(k) < prime; k++) {
                    points[first + k * stride] = turn(points[first + k * stride], radix / length * (i % stride) * k);
                }
            }
            length = stride;
        }
        ${Z}[] ordered = new ${Z}[radix];
        for (int k = 0; Jit.constant(k) < radix; k++) {
            ordered[k] = points[places[k]];
        }
        return ordered;
    }

    private ${Z} turn(${Z} point, int power) {
        return power == 0 ? point : 4 * power == radix ? point.timesMinusI() : point.times(roots[power]);
    }

    /** An odd prime's frequencies come in pairs, which share the sums and differences of mirrored points. */
    private void ofPrime(${Z}[] points, int first, int stride, int prime) {
        ${Z} head = points[first];
        if (prime == 2) {
            points[first] = head.plus(points[first + stride]);
            points[first + stride] = head.minus(points[first + stride]);
            return;
        }
        ${Z}[] folded = new ${Z}[prime];
        for (int i = 1; Jit.constant(i) <= prime / 2; i++) {
            folded[i] = points[first + i * stride].plus(points[first + (prime - i) * stride]);
            folded[prime - i] = points[first + i * stride].minus(points[first + (prime - i) * stride]);
            points[first] = points[first].plus(folded[i]);
        }
        for (int k = 1; Jit.constant(k) <= prime / 2; k++) {
            ${Z} even = head;
            ${Z} odd = new ${Z}(0, 0);
            for (int i = 1; Jit.constant(i) <= prime / 2; i++) {
                ${Z} root = roots[i * k % prime * (radix / prime)];
                even = even.plusTimes(folded[i], root.re());
                odd = odd.plusTimes(folded[prime - i], root.im());
            }
            points[first + k * stride] = even.minus(odd.timesMinusI());
            points[first + (prime - k) * stride] = even.plus(odd.timesMinusI());
        }
    }

    /** Multiplies each {@code points[k]} by {@code exp(-2 pi i j k / n)}. Two computed roots keep the products short. */
    void twiddle(${Z}[] points, int j, int n) {
        ${Z}[] powers = new ${Z}[radix];
        for (int k = 1; Jit.constant(k) < radix; k++) {
            int step = k < 4 ? 1 : k % 4 == 0 ? 4 : k % 4;
            powers[k] = k == step ? ${Z}.root(j * k, n) : powers[k - step].times(powers[step]);
            points[k] = points[k].times(powers[k]);
        }
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "FftStep">
import java.util.function.IntFunction;

/**
 * One trip through memory of a Stockham transform, which does several passes in a team's local memory.
 *
 * <p>The input is {@code [signal][points][rest][stride]} and the output {@code [signal][rest][points][stride]}. Each
 * line along {@code points} is transformed and twiddled, which leaves transforms of the length {@code rest} to do.
 * All four numbers are constants.
 *
 * @param lines the number of lines that a team takes
 */
record ${t.name}FftStep(int points, int rest, int stride, int lines) {
    /** Lines of which a team's are neighbours in memory come in multiples of this, to fill whole cache lines. */
    static final int NEIGHBOURS = 8;

    /** Returns the first step for signals of {@code length} points, for teams with room for {@code capacity}. */
    static ${t.name}FftStep first(int length, int stride, int capacity) {
        boolean fits = length <= capacity / stride;
        int points = fits ? length : Radices.leading(length, capacity / NEIGHBOURS);
        int lines = capacity / points;
        return new ${t.name}FftStep(points, length / points, stride, fits ? lines : lines - lines % NEIGHBOURS);
    }

    /** Spreads elements that are 16 or 256 apart over the banks of local memory. */
    static int padded(int index) {
        return index + (index >>> 4) + (index >>> 8);
    }

    void run(int signals, ${Source} source, ${Sink} sink) {
        int total = signals * rest * stride;
        int threads = Math.ceilDiv(lines * points / Radices.GREATEST, Integer.SIZE) * Integer.SIZE;
        Team.launch(Math.ceilDiv(total, lines), threads, team -> {
            Column local = Column.of(team.${T}s(2 * padded(lines * points)));
            int length = points;
            do {
                pass(team, total, length, local, source, sink);
                length /= Radices.first(length * rest);
            } while (Jit.constant(length) > 1);
        });
    }

    /** Cuts blocks of {@code length} points into shorter ones, in place. */
    private void pass(Team team, int total, int length, Column local, ${Source} source, ${Sink} sink) {
        int radix = Radices.first(length * rest);
        int gap = length / radix;
        int each = points / radix;
        int across = rest * stride;
        boolean alongLine = across == 1 || (gap == 1 && stride == 1 && each > 1);
        var butterfly = new ${t.name}Butterfly(radix);
        team.share(lines * each, item -> {
            int own = alongLine ? item / each : item % lines;
            int number = alongLine ? item % each : item / lines;
            int line = team.index() * lines + own;
            if (line >= total) {
                return;
            }
            int start = line / across * across * points;
            int position = line % across / stride;
            int first = gap == 1 ? reversed(number, radix) : number / gap * length + number % gap;
            ${Z}[] held = new ${Z}[radix];
            for (int i = 0; Jit.constant(i) < radix; i++) {
                int at = first + i * gap;
                held[i] = length == points ? source.apply(start + at * across + line % across) : ${Z}.at(local, slot(own, at));
            }
            held = butterfly.transform(held);
            if (gap * rest > 1) {
                butterfly.twiddle(held, position + rest * (number % gap), length * rest);
            }
            for (int k = 0; Jit.constant(k) < radix; k++) {
                if (gap == 1) {
                    sink.set(start + (position * points + number + k * each) * stride + line % stride, held[k]);
                } else {
                    ${Z}.into(local).set(slot(own, first + k * gap), held[k]);
                }
            }
        });
    }

    private int slot(int line, int point) {
        return padded(rest * stride == 1 ? line * points + point : point * lines + line);
    }

    /** Returns where the earlier passes have left the block from which the last makes this frequency. */
    private int reversed(int frequency, int lastRadix) {
        int place = 0;
        for (int length = points, digits = frequency; Jit.constant(length) > lastRadix; ) {
            int radix = Radices.first(length * rest);
            length /= radix;
            place += digits % radix * length;
            digits /= radix;
        }
        return place;
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Fft">
import java.util.function.IntFunction;

/**
 * The transforms along one axis of data that is {@code [signals][length][stride]}.
 *
 * @param signals the product of the outer dimensions and the batch
 * @param length a constant
 * @param stride the product of the inner dimensions, a constant
 */
record ${t.name}Fft(int signals, int length, int stride) {
    /** The points that a team holds on any device, and in a GPU with much local memory. */
    private static final int CAPACITY = ${(16384 / t.bytes)?c};

    private static final int LARGE_CAPACITY = 2 * CAPACITY;

    static void complex(Column in, Column out, int[] shape, boolean isInverse) {
        int batch = in.items("in", 2 * points(shape));
        out.requireLength("out", in.length());
        axes(batch, shape, shape.length, in, out, isInverse);
    }

    static void forwardReal(Column signals, Column spectra, int[] shape) {
        int batch = requireSpectra(signals, spectra, shape);
        int length = shape[shape.length - 1];
        int kept = length / 2 + 1;
        new ${t.name}Fft(signals.length() / length, length, 1).forward(i -> new ${Z}(signals.get${t.Raw}(i), 0), (i, value) -> {
            if (i % length < kept) {
                ${Z}.into(spectra).set(i / length * kept + i % length, value);
            }
        });
        shape[shape.length - 1] = kept;
        axes(batch, shape, shape.length - 1, spectra, spectra, false);
    }

    static void inverseReal(Column spectra, Column signals, int[] shape) {
        int batch = requireSpectra(signals, spectra, shape);
        int length = shape[shape.length - 1];
        int kept = length / 2 + 1;
        Column lines = shape.length == 1 ? spectra : spectra.twin('${t.code}');
        shape[shape.length - 1] = kept;
        axes(batch, shape, shape.length - 1, spectra, lines, true);
        ${Source} mirrored = i -> {
            int k = i % length;
            ${Z} value = ${Z}.at(lines, i / length * kept + Math.min(k, length - k));
            return new ${Z}(value.re(), k < kept ? value.im() : -value.im());
        };
        new ${t.name}Fft(signals.length() / length, length, 1).inverse(mirrored, (i, value) -> signals.set${t.Raw}(i, value.re()));
    }

    private static int requireSpectra(Column signals, Column spectra, int[] shape) {
        int batch = signals.items("signals", points(shape));
        int length = shape[shape.length - 1];
        spectra.requireLength("spectra", 2L * (signals.length() / length) * (length / 2 + 1));
        signals.requireApart("signals", spectra, "spectra");
        return batch;
    }

    private static long points(int[] shape) {
        long points = 1;
        for (int axis = 0; Jit.constant(axis) < shape.length; axis++) {
            points *= shape[axis];
            if (shape[axis] < 1 || points >= 1 << 30) {
                throw new IllegalArgumentException("A transform has 1 to 2^30 - 1 points, but a dimension is " + shape[axis]);
            }
        }
        return points;
    }

    /** Transforms along the first {@code count} axes, innermost first. */
    private static void axes(int batch, int[] shape, int count, Column in, Column out, boolean isInverse) {
        int points = (int) points(shape);
        for (int axis = shape.length - 1, stride = 1; Jit.constant(axis) >= 0; stride *= shape[axis--]) {
            if (axis < count) {
                var fft = new ${t.name}Fft(batch * (points / stride / shape[axis]), shape[axis], stride);
                Column from = axis == count - 1 ? in : out;
                if (isInverse) {
                    fft.inverse(i -> ${Z}.at(from, i), ${Z}.into(out));
                } else {
                    fft.forward(i -> ${Z}.at(from, i), ${Z}.into(out));
                }
            }
        }
    }

    private void inverse(${Source} source, ${Sink} sink) {
        ${T} scale = ${narrow}(1.0 / length);
        forward(i -> source.apply(i).conjugate(), (i, value) -> sink.set(i, value.conjugate().times(scale)));
    }

    private void forward(${Source} source, ${Sink} sink) {
        if (Radices.leading(length, length) < length) {
            byConvolution(source, sink);
        } else if (length > CAPACITY && length <= LARGE_CAPACITY / stride && Jit.hasGpu(2 * ${t.bytes} * ${t.name}FftStep.padded(length))) {
            ${t.name}FftStep.first(length, stride, LARGE_CAPACITY).run(signals, source, sink);
        } else {
            inSteps(source, sink);
        }
    }

    private void inSteps(${Source} source, ${Sink} sink) {
        var step = ${t.name}FftStep.first(length, stride, CAPACITY);
        ${Source} from = source;
        Column[] work = new Column[2];
        for (int number = 0; Jit.constant(number) >= 0 && step.rest() > 1; number++) {
            Column to = number < 2 ? scratch(signals, length * stride) : work[number % 2];
            work[number % 2] = to;
            step.run(signals, from, ${Z}.into(to));
            from = i -> ${Z}.at(to, i);
            step = ${t.name}FftStep.first(step.rest(), step.stride() * step.points(), CAPACITY);
        }
        step.run(signals, from, sink);
    }

    /** Bluestein's algorithm, for a length with a large prime factor: a convolution with a chirp. */
    private void byConvolution(${Source} source, ${Sink} sink) {
        if ((long) length * stride > 1 << 28) {
            throw new IllegalArgumentException("A transform of " + length + " points has too large a prime factor for its size");
        }
        int padded = Integer.highestOneBit(2 * length - 2) * 2;
        Column chirp = scratch(1, length);
        Team.forEach(length, j -> ${Z}.into(chirp).set(j, ${Z}.root((int) ((long) j * j % (2L * length)), 2 * length)));
        Column filter = scratch(1, padded);
        new ${t.name}Fft(1, padded, 1).inSteps(j -> {
            int distance = Math.min(j, padded - j);
            return distance < length ? ${Z}.at(chirp, distance).conjugate() : new ${Z}(0, 0);
        }, ${Z}.into(filter));

        var wide = new ${t.name}Fft(signals, padded, stride);
        Column work = scratch(signals, padded * stride);
        wide.inSteps(i -> {
            int j = i / stride % padded;
            return j < length ? source.apply(narrowed(i, padded)).times(${Z}.at(chirp, j)) : new ${Z}(0, 0);
        }, ${Z}.into(work));
        wide.inSteps(i -> ${Z}.at(work, i).times(${Z}.at(filter, i / stride % padded)).conjugate(), (i, value) -> {
            int k = i / stride % padded;
            if (k < length) {
                sink.set(narrowed(i, padded), value.conjugate().times(1${t.code} / padded).times(${Z}.at(chirp, k)));
            }
        });
    }

    private int narrowed(int index, int padded) {
        return index / (padded * stride) * length * stride + index % (padded * stride);
    }

    private static Column scratch(int signals, int points) {
        return Column.scratch('${t.code}', 2L * signals * points);
    }
}
</@java>
</#list>
