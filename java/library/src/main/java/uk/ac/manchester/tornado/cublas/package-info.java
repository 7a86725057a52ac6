/** TornadoVM's library tasks for cuBLAS and cuBLASLt, which run on every device. */
package uk.ac.manchester.tornado.cublas;
