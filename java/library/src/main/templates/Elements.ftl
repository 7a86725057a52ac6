<#import "common/types.ftl" as types>
<@java package="dev.updraft.memory" name="Elements">
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An off-heap array of one primitive type: the storage behind {@code FloatArray} and its siblings.
 *
 * <p>The compiler treats an instance exactly as a primitive array, so {@link #allocate}, {@link #length} and the
 * accessors of the array's own type work in kernels. Everything else is for the host.
 */
public final class Elements {
    private final MemorySegment segment;
    private final long address;
    private final int length;
    private final char type;
    private final @Nullable MemorySegment withHeader;
    private int @Nullable [] writes;

    private Elements(char type, MemorySegment segment, @Nullable MemorySegment withHeader) {
        this.length = Segments.lengthOf(segment, sizeOf(type));
        this.type = type;
        this.segment = segment;
        this.address = segment.address();
        this.withHeader = withHeader;
    }

    /** Allocates zeroed elements of the type with the given JVM descriptor. The garbage collector frees them. */
    public static Elements allocate(char type, int length) {
        if (length < 0) {
            throw new NegativeArraySizeException(Integer.toString(length));
        }
        return viewAfterHeader(type, Segments.allocateWithHeader((long) length * sizeOf(type)));
    }

    /** Copies the contents of a segment, on or off the heap, into new elements. */
    public static Elements copyOf(char type, MemorySegment source) {
        Elements copy = allocate(type, Segments.lengthOf(source, sizeOf(type)));
        copy.segment.copyFrom(source);
        return copy;
    }

    /** Views the whole of a native segment, which may be read-only, as elements. */
    public static Elements view(char type, MemorySegment segment) {
        Segments.requireUsableByDevices(segment, sizeOf(type));
        return new Elements(type, segment, null);
    }

    /** Views what follows the header in a native segment as elements, and writes their number into the header. */
    public static Elements viewAfterHeader(char type, MemorySegment withHeader) {
        MemorySegment segment = Segments.afterHeader(withHeader);
        Segments.requireUsableByDevices(segment, sizeOf(type));
        var elements = new Elements(type, segment, withHeader);
        Segments.writeHeader(withHeader, elements.length);
        return elements;
    }

    /** Returns the size in bytes of the primitive type with the given JVM descriptor. */
    public static int sizeOf(char type) {
        return switch (type) {
<#list types.primitives as t>
            case '${t.code}' -> ${t.bytes};
</#list>
            default -> throw new IllegalArgumentException("Not an element type: " + type);
        };
    }

    /** Returns the number of elements. */
    public int length() {
        return length;
    }

    /** Returns the JVM descriptor of the element type: one of {@code B C S I J F D}. */
    public char type() {
        return type;
    }

    /** Returns the address of element 0. */
    public long address() {
        return address;
    }

    /** Returns the memory of the elements alone. */
    public MemorySegment segment() {
        return segment;
    }

    /**
     * Returns the memory of the header and the elements.
     *
     * @throws UnsupportedOperationException if this is a {@linkplain #view view} of memory with no header
     */
    public MemorySegment segmentWithHeader() {
        if (withHeader == null) {
            throw new UnsupportedOperationException("This array wraps memory that has no header. Use getSegment().");
        }
        return withHeader;
    }

    /**
     * Returns an array that counts the later writes to each element through its setter. That is how a plan tells that
     * the host has written a reduction's result, even with the value that it had.
     */
    public synchronized int[] countWrites() {
        if (writes == null) {
            writes = new int[length];
        }
        return writes;
    }
<#list types.primitives as t>
  <#assign layout = "ValueLayout.JAVA_" + t.raw?upper_case + (t.bytes > 1)?then("_UNALIGNED", "")>

    /** Reads an element of an array of type {@code ${t.code}}. */
    public ${t.raw} get${t.Raw}(int index) {
        return segment.getAtIndex(${layout}, Objects.checkIndex(index, length));
    }

    /** Writes an element of an array of type {@code ${t.code}}. */
    public void set${t.Raw}(int index, ${t.raw} value) {
        segment.setAtIndex(${layout}, Objects.checkIndex(index, length), value);
        int[] counts = writes;
        if (counts != null) {
            counts[index]++;
        }
    }
</#list>
}
</@java>
