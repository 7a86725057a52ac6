package dev.updraft.examples.cull;

import dev.updraft.examples.cull.Mat4.Vec4;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.IntStream;

/** Hands a scene to the CUDA twin: six ints, the matrix, the depth buffer and the boxes, in native byte order. */
final class SceneFile {
    private SceneFile() {}

    static void write(Path file, Culler culler, Boxes boxes, int visible, int occluded) throws IOException {
        Pyramid pyramid = culler.pyramid();
        Mat4 matrix = culler.viewProjection();
        ByteBuffer header =
                ByteBuffer.allocate(6 * Integer.BYTES + 16 * Float.BYTES).order(ByteOrder.nativeOrder());
        IntStream.of(pyramid.width(), pyramid.height(), boxes.count(), culler.occlusion() ? 1 : 0, visible, occluded)
                .forEach(header::putInt);
        for (Vec4 column : List.of(matrix.first(), matrix.second(), matrix.third(), matrix.fourth())) {
            header.putFloat(column.x())
                    .putFloat(column.y())
                    .putFloat(column.z())
                    .putFloat(column.w());
        }
        MemorySegment depth =
                pyramid.texels().getSegment().asSlice(0, (long) Float.BYTES * pyramid.width() * pyramid.height());
        try (FileChannel out = FileChannel.open(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
            for (ByteBuffer part : List.of(
                    header.flip(),
                    depth.asByteBuffer(),
                    boxes.corners().getSegment().asByteBuffer())) {
                while (part.hasRemaining()) {
                    out.write(part);
                }
            }
        }
    }
}
