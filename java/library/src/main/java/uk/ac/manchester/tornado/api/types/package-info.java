/** Floating-point formats narrower than {@code float}. */
package uk.ac.manchester.tornado.api.types;
