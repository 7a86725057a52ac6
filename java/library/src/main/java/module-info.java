/** Runs Java methods on GPUs. The module has the name and the public packages of TornadoVM's API. */
module tornado.api {
    requires jdk.unsupported;
    requires static java.management;
    requires static jdk.jfr;
    requires static org.jspecify;
    // Only for compiling: the jar embeds ASM under another name.
    requires static org.objectweb.asm.tree.analysis;

    uses System.LoggerFinder;

    exports dev.updraft;
    exports dev.updraft.algorithms;
    exports dev.updraft.kernel;
    exports dev.updraft.math;
    exports dev.updraft.memory;
    exports uk.ac.manchester.tornado.api;
    exports uk.ac.manchester.tornado.api.annotations;
    exports uk.ac.manchester.tornado.api.common;
    exports uk.ac.manchester.tornado.api.enums;
    exports uk.ac.manchester.tornado.api.exceptions;
    exports uk.ac.manchester.tornado.api.math;
    exports uk.ac.manchester.tornado.api.memory;
    exports uk.ac.manchester.tornado.api.profiler;
    exports uk.ac.manchester.tornado.api.runtime;
    exports uk.ac.manchester.tornado.api.tile;
    exports uk.ac.manchester.tornado.api.types;
    exports uk.ac.manchester.tornado.api.types.arrays;
    exports uk.ac.manchester.tornado.api.types.collections;
    exports uk.ac.manchester.tornado.api.types.common;
    exports uk.ac.manchester.tornado.api.types.images;
    exports uk.ac.manchester.tornado.api.types.matrix;
    exports uk.ac.manchester.tornado.api.types.tensors;
    exports uk.ac.manchester.tornado.api.types.utils;
    exports uk.ac.manchester.tornado.api.types.vectors;
    exports uk.ac.manchester.tornado.api.types.volumes;
    exports uk.ac.manchester.tornado.api.utils;
    exports uk.ac.manchester.tornado.cublas;
    exports uk.ac.manchester.tornado.cublas.enums;
    exports uk.ac.manchester.tornado.cudnn;
    exports uk.ac.manchester.tornado.cufft;
    exports uk.ac.manchester.tornado.cusparse;
    exports uk.ac.manchester.tornado.cutlass;
    exports uk.ac.manchester.tornado.matrix;
    exports uk.ac.manchester.tornado.runtime.library.spi;
}
