package uk.ac.manchester.tornado.api.types.tensors;

import java.lang.foreign.MemorySegment;

/** What the tensors of all element types share. */
public abstract class Tensor {
    private final DType type;
    private final Shape shape;

    Tensor(DType type, Shape shape) {
        this.type = type;
        this.shape = shape;
    }

    /** Returns the sizes along the axes. */
    public Shape getShape() {
        return shape;
    }

    /** Returns the type of the elements. */
    public DType getDType() {
        return type;
    }

    /** Returns the name of the elements' type. */
    public String getDTypeAsString() {
        return type.name();
    }

    /** Returns the number of elements. */
    public abstract int getSize();

    /** Returns the memory that holds the elements. */
    public abstract MemorySegment getSegment();
}
