/** Transfer modes, and the kinds of device and backend. */
package uk.ac.manchester.tornado.api.enums;
