/** TornadoVM's library tasks for CUTLASS, which run on every device. */
package uk.ac.manchester.tornado.cutlass;
