#include <inferspy.h>

const char *inferspy_version(void)
{
    return INFERSPY_VERSION;
}
