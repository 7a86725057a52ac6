/** Operations for use inside kernels, beyond those of {@link uk.ac.manchester.tornado.api.KernelContext}. */
package dev.updraft.kernel;
