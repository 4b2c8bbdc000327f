/* Five rounds of drawing without a display, each with a small and a large debug group. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

#include "../programs/support.h"

enum {
    MAX_DEVICES = 16,
    LAYERS = 200,
};

/* That of the first device that has one. */
static EGLDisplay open_display(void)
{
    PFNEGLQUERYDEVICESEXTPROC list = (void *)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[MAX_DEVICES];
    EGLint count = 0;
    CHECK(list && list(MAX_DEVICES, devices, &count));
    EGLDisplay display = NULL;
    for (int i = 0; i < count && !display; i++) {
        display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        display = eglInitialize(display, NULL, NULL) ? display : NULL;
    }
    CHECK(display);
    return display;
}

static void draw(const char *group, int layers)
{
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 1, -1, group);
    while (layers--)
        glRectf(-1, -1, 1, 1);
    glPopDebugGroup();
}

/* The argument is the picture's side. */
int main(int argc, char **argv)
{
    CHECK(argc == 2);
    EGLDisplay display = open_display();
    const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                             EGL_OPENGL_BIT,   EGL_RED_SIZE,    8,
                             EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, atoi(argv[1]), EGL_HEIGHT, atoi(argv[1]), EGL_NONE};
    EGLConfig config;
    EGLint count = 0;
    CHECK(eglBindAPI(EGL_OPENGL_API) && eglChooseConfig(display, wanted, &config, 1, &count) &&
          count);
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    CHECK(eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, NULL)));
    puts((const char *)glGetString(GL_RENDERER));
    glEnable(GL_BLEND);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
    glColor4f(1, 0, 0, 0.5F);
    for (int i = 0; i < 5; i++) {
        draw("small", 1);
        draw("large", LAYERS);
        glFinish();
    }
    unsigned char pixel[4] = {0};
    glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel);
    CHECK(pixel[0] > 250 && glGetError() == GL_NO_ERROR);
    CHECK(eglMakeCurrent(display, NULL, NULL, NULL) && eglTerminate(display));
}
