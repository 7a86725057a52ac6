/** TornadoVM's library tasks for cuDNN, which run on every device. */
package uk.ac.manchester.tornado.cudnn;
