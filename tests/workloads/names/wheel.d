module wheel;

struct Axle { void turn(int) {} }

void main() { Axle().turn(1); }
