procedure Wheel is
   package Axle is
      procedure Turn;
   end Axle;
   package body Axle is
      procedure Turn is null;
   end Axle;
begin
   Axle.Turn;
end Wheel;
