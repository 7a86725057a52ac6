/** TornadoVM's library tasks for cuFFT, which run on every device. */
package uk.ac.manchester.tornado.cufft;
