#include "tensor/shares.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/param.h>

enum {
	ELEMENTS_PER_THREAD = 1 << 18, // fewer do not pay for starting one
};

int shares_for(int64_t elements)
{
	cpu_set_t allowed;
	int64_t most = MIN(elements / ELEMENTS_PER_THREAD, MOST_SHARES);
	if (most < 2 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return 1;
	return (int)MIN(CPU_COUNT(&allowed), most);
}

void shares_run(void *(*work)(void *share), void *shares, size_t size, int count)
{
	pthread_t threads[MOST_SHARES];
	bool started[MOST_SHARES];
	for (int i = 0; i < count; i++)
		started[i] = i > 0 && !pthread_create(&threads[i], NULL, work,
						      (char *)shares + (size_t)i * size);
	for (int i = 0; i < count; i++) {
		if (started[i])
			pthread_join(threads[i], NULL);
		else
			work((char *)shares + (size_t)i * size);
	}
}
