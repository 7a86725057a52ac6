/** TornadoVM's library tasks for cuBLAS, which run as Java on any device. */
package uk.ac.manchester.tornado.cublas;
