// All time is in <Wheel as Turn>::turn, inside the inlined geometry::step.
mod geometry {
    pub struct Wheel(pub u32);

    pub trait Turn {
        fn turn(&mut self);
    }

    #[inline(always)]
    fn step(mut value: u32) -> u32 {
        for _ in 0..100_000_000u32 {
            value = (value ^ (value >> 3)).wrapping_mul(69069);
        }
        value
    }

    impl Turn for Wheel {
        #[inline(never)]
        fn turn(&mut self) {
            self.0 = step(self.0);
        }
    }
}

fn main() {
    use geometry::Turn;
    let mut wheel = geometry::Wheel(std::env::args().count() as u32);
    wheel.turn();
    println!("{}", wheel.0);
}
